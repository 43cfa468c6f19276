"""Threads, forks, Ctrl-C and the compiled code. The tests marked `cold` compile some of it."""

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
from robustframe.kernels import jit
from robustframe.kernels.native import objects, processors
from tests.python_process import finish, start
from tests.reference import REFERENCES
from tests.results import assert_same_results

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
VOTES = {"y": "votes", "x": "valid_votes", "by": "municipality"}
STACKLOSS = REFERENCES[0]
S_CONSTANT = "1.54764"

# Prints the scale, then the package that gave it.
PRINT_SCALE = """
    import robustframe as rf
    from tests.reference import REFERENCES

    stackloss = REFERENCES[0]
    audited = rf.audit(stackloss.table(), **stackloss.arguments, columns=["scale"])
    print(audited["robust_scale"][0], rf.__file__, sep="\\n")
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package with its compiled code, which a process started in its parent folder imports."""
    source = Path(rf.__file__).parent
    copy = tmp_path / "site" / source.name
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__", "compiled"))
    (copy / "kernels" / "compiled").mkdir()
    processor = processors.own_class()
    for unit in {kernel.unit for kernel in jit.all_kernels()}:
        code = objects.object_code(unit, processor)
        (copy / "kernels" / "compiled" / unit.file_name(processor)).write_bytes(code)
    return copy


def edit_in_place(path, old, new):
    """Keeps the file's size and time, so that Python takes its cached bytecode for current."""
    before = path.stat()
    assert old in path.read_text(encoding="utf-8")
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def without_a_home(tmp_path):
    """The environment for it. Permissions do not bind root, but nobody can make a folder where a file is."""
    (tmp_path / "home").touch()
    (tmp_path / "scratch").mkdir()
    return {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "scratch", "XDG_CACHE_HOME": None}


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


def test_an_audit_leaves_the_users_numba_alone():
    pytest.importorskip("numba")
    code = f"""
        import sys
        import robustframe as rf

        rf.audit(rf.datasets.election(), **{VOTES})
        assert "numba" not in sys.modules

        import numba

        made = {{}}
        exec("def twice(x): return 2 * x", made)
        assert numba.njit(made["twice"])(21) == 42
        rf.audit(rf.datasets.election(), **{VOTES}, method="fuzzy")
    """
    finish(start(code))


def test_an_install_without_a_home_compiles_and_writes_nothing(install, tmp_path):
    process = start(PRINT_SCALE, cwd=install.parent, **without_a_home(tmp_path))
    assert scale_and_notices(process, install) == (pytest.approx(STACKLOSS.lmrob["scale"], rel=1e-4), [])
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.cold
def test_an_edit_is_compiled_by_racing_processes_and_then_kept(install, tmp_path):
    def run(processes=1):
        cache = tmp_path / "cache"
        racing = [start(PRINT_SCALE, cwd=install.parent, XDG_CACHE_HOME=cache) for _ in range(processes)]
        return [scale_and_notices(process, install) for process in racing]

    [(before, _)] = run()
    # The constant is in a module that the kernel imports, and not in its own.
    edit_in_place(install / "kernels" / "biweight.py", S_CONSTANT, "1.24764")
    (after, first_notices), (raced, second_notices) = run(2)
    assert raced == after > 1.1 * before
    assert max(len(first_notices), len(second_notices)) == 1
    assert run() == [(after, [])]


@pytest.mark.cold
def test_an_edit_is_compiled_without_a_home(install, tmp_path):
    with (install / "kernels" / "ordering.py").open("a") as source:
        source.write("# An edit.\n")
    process = start(PRINT_SCALE, cwd=install.parent, **without_a_home(tmp_path))
    scale, notices = scale_and_notices(process, install)
    assert (scale, len(notices)) == (pytest.approx(STACKLOSS.lmrob["scale"], rel=1e-4), 1)
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.cold
def test_an_unknown_processor_gets_the_same_fit(install):
    unknown = """
    import llvmlite.binding

    def unknown():
        raise RuntimeError("failed to get host cpu features.")

    llvmlite.binding.get_host_cpu_features = unknown
    """
    scale, _ = scale_and_notices(start(unknown + PRINT_SCALE, cwd=install.parent), install)
    assert scale == pytest.approx(STACKLOSS.lmrob["scale"], rel=1e-4)


def test_warm_loads_every_kernel():
    code = """
        from robustframe.cli.main import execute
        from robustframe.kernels import jit
        from robustframe.kernels.native import objects

        assert execute(["warm"]) == 0
        print(objects.address_of.cache_info().currsize, len(jit.all_kernels()))
    """
    said, counts = finish(start(code))[0].splitlines()
    loaded, kernels = counts.split()
    assert loaded == kernels != "0"
    assert f"All {kernels} kernels load" in said
