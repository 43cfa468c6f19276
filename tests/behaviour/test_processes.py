"""Threads, forks, Ctrl-C and the compile cache. The tests marked `cold` compile from nothing."""

import os
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import robustframe as rf
from robustframe import datasets
from tests.python_process import finish, start
from tests.reference import REFERENCES
from tests.results import assert_same_results

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
VOTES = {"y": "votes", "x": "valid_votes", "by": "municipality"}
STACKLOSS = REFERENCES[0]
S_CONSTANT = "1.54764"

# Asks for little, so that little is compiled. Prints the scale, then the package that gave it.
PRINT_SCALE = """
    import robustframe as rf
    from tests.reference import REFERENCES

    stackloss = REFERENCES[0]
    audited = rf.audit(stackloss.table(), **stackloss.arguments, columns=["scale"])
    print(audited["robust_scale"][0], rf.__file__, sep="\\n")
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with no cache, that a process started in its parent folder imports."""
    source = Path(rf.__file__).parent
    return shutil.copytree(
        source, tmp_path / "site" / source.name, ignore=shutil.ignore_patterns("__pycache__")
    )


def scale_and_notices(process, install):
    output, errors = finish(process)
    scale, package = output.splitlines()
    assert Path(package).resolve().is_relative_to(install.resolve())
    return float(scale), [line for line in errors.splitlines() if "compiling" in line.lower()]


@pytest.mark.needs("eager")
def test_four_callers_at_once_get_the_results_of_one(engine):
    tables = [datasets.election(seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as callers:
        together = list(callers.map(lambda table: engine.audit(table, **VOTES, threads=2), tables))
    for table, audited in zip(tables, together, strict=True):
        assert_same_results(audited, engine.audit(table, **VOTES))


def test_another_process_gets_the_same_bits(tmp_path):
    code = f"""
        import sys
        import robustframe as rf
        from robustframe import datasets

        rf.audit(datasets.election(), **{VOTES}).to_pickle(sys.argv[1])
    """
    expected = rf.audit(datasets.election(), **VOTES)
    finish(start(code, tmp_path / "audited", PYTHONHASHSEED="random"))
    assert_same_results(pd.read_pickle(tmp_path / "audited"), expected)


@posix_only
def test_children_forked_after_a_call_get_the_results_of_the_parent():
    code = """
        import multiprocessing
        from tests.results import audit_groups
        from tests.tables import sound

        def audit(_):
            return audit_groups(sound(2_000, 20), threads=2)

        expected = audit(0)
        with multiprocessing.get_context("fork").Pool(2) as children:
            print([child.equals(expected) for child in children.map_async(audit, range(2)).get(120)])
    """
    assert finish(start(code))[0] == "[True, True]\n"


@posix_only
@pytest.mark.parametrize(("groups", "rows", "k"), [(1_500, 150, 40), (1, 100_000, 100)])
def test_ctrl_c_stops_a_long_call(groups, rows, k):
    code = f"""
        import os, signal
        from tests.results import audit_groups
        from tests.tables import sound

        signal.signal(signal.SIGINT, signal.default_int_handler)
        audit_groups(sound(2, 3_000, 5))
        table = sound({groups}, {rows}, {k})
        try:
            print("started", flush=True)
            while True:
                audit_groups(table, threads=1)
        except KeyboardInterrupt:
            os._exit(130)
    """
    process = start(code)
    assert process.stdout.readline() == "started\n"
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    # The promise is about a second. The rest is room for a busy machine, and far less than the call needs.
    finish(process, 130, timeout=3)


def test_importing_compiles_nothing(tmp_path):
    _, errors = finish(start("import robustframe", NUMBA_CACHE_DIR=tmp_path))
    assert errors == ""
    assert list(tmp_path.rglob("*.nb[ci]")) == []


@pytest.mark.cold
def test_a_read_only_install_works_without_a_home(install, tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for folder in [install, *(path for path in install.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.touch()
    scratch.mkdir()
    process = start(
        PRINT_SCALE, cwd=install.parent, HOME=home, TMPDIR=scratch, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None
    )
    scale, _ = scale_and_notices(process, install)
    assert scale == pytest.approx(STACKLOSS.lmrob["scale"], rel=1e-4)
    # A cache is code: one that others could write to would run theirs.
    assert [path for path in scratch.iterdir() if path.stat().st_mode & 0o077] == []


@pytest.mark.cold
def test_a_cache_is_filled_by_racing_processes_then_used_then_outdated_by_an_upgrade(install, tmp_path):
    def run(processes=1):
        cache = tmp_path / "cache"
        racing = [start(PRINT_SCALE, cwd=install.parent, NUMBA_CACHE_DIR=cache) for _ in range(processes)]
        return [scale_and_notices(process, install) for process in racing]

    scales, notices = zip(*run(4), strict=True)
    assert scales == pytest.approx([STACKLOSS.lmrob["scale"]] * 4, rel=1e-4)
    assert max(map(len, notices)) == 1
    assert run() == [(scales[0], [])]

    # The new release changes one file, and keeps its size and time as reproducible builds do.
    kernel = next(
        path for path in (install / "kernels").glob("*.py") if S_CONSTANT.encode() in path.read_bytes()
    )
    before = kernel.stat()
    kernel.write_bytes(kernel.read_bytes().replace(S_CONSTANT.encode(), b"1.24764"))
    os.utime(kernel, ns=(before.st_atime_ns, before.st_mtime_ns))
    for bytecode in install.rglob("*.pyc"):
        bytecode.unlink()
    [(upgraded, notices)] = run()
    assert upgraded > 1.1 * scales[0]
    assert len(notices) == 1
