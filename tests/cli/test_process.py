"""The installed command, as a scheduler sees it."""

import os
import shutil
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.python_process import HANG_SECONDS, finish, start
from tests.tables import line

COMMAND = shutil.which("robustframe", path=sysconfig.get_path("scripts"))


def call(*arguments, cwd, stdout=subprocess.PIPE):
    return subprocess.run(
        [COMMAND, *arguments], cwd=cwd, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=HANG_SECONDS
    )


def test_0_demo_leaves_its_files_though_nobody_reads_its_output(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        ended = call("demo", "--out", ".", cwd=tmp_path, stdout=closed)
    assert ended.returncode == 0, ended.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"election.csv", "flagged.parquet", "report.html"}


def test_1_too_little_checked(tmp_path):
    line().to_csv(tmp_path / "t.csv")
    ended = call("audit", "t.csv", "--y", "y", "--by", "x", cwd=tmp_path)
    assert ended.returncode == 1
    assert "too_few_rows" in ended.stderr


def test_2_a_wrong_call(tmp_path):
    assert call("run", "--unheard-of", cwd=tmp_path).returncode == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_3_any_other_error(tmp_path):
    with Path("/dev/full").open("w") as full:
        ended = call("history", ".", cwd=tmp_path, stdout=full)
    assert ended.returncode == 3
    assert ended.stderr.splitlines() == [
        "robustframe: stopped by OSError: [Errno 28] No space left on device"
    ]


@pytest.mark.parametrize("out", ["all.csv", "all.parquet", "all.xlsx"])
def test_a_write_that_fails_is_one_line_and_leaves_nothing(tmp_path, out):
    line(5000).to_parquet(tmp_path / "t.parquet")
    program = """
        import resource
        from robustframe.cli.main import main

        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        main()
    """
    arguments = ("audit", "t.parquet", "--y", "y", "--x", "x", "--all-rows", "--out", out)
    process = start(program, *arguments, cwd=tmp_path)
    [message] = process.communicate(timeout=HANG_SECONDS)[1].splitlines()
    assert process.returncode in (2, 3)
    assert "File too large" in message
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


def stopped(folder, rows, stop, is_under_way):
    """Signal a run of two checks during the first. It must end without a word, and leave nothing."""
    (folder / "scratch").mkdir()
    line().to_csv(folder / "t.csv")
    second = '[[check]]\nname = "second"\ny = "y"\nsource = "t.csv"'
    (folder / "c.toml").write_text(f'store = "s"\n[[check]]\ny = "y"\n{rows}\n{second}')
    program = """
        import signal
        from robustframe.cli.main import main

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
        main()
    """
    process = start(program, "run", "c.toml", cwd=folder, TMPDIR=folder / "scratch")
    while process.poll() is None and not is_under_way():
        time.sleep(0.05)
    process.send_signal(stop)
    assert finish(process, 128 + stop, timeout=60) == ("", "")
    assert not (folder / "s").exists()
    assert not list((folder / "scratch").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_duckdb_streams(tmp_path, stop):
    endless = "COPY (SELECT 1) TO 'begun.csv'; SELECT 1 AS y FROM range(1000000000000) WHERE random() < 1e-9"
    stopped(tmp_path, f'sql = "{endless}"', stop, (tmp_path / "begun.csv").exists)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_a_driver_waits(tmp_path, pg, stop):
    rows = f'source = "{pg.source}"\nsql = "SELECT 1 AS y FROM pg_sleep(600)"'
    asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    stopped(tmp_path, rows, stop, lambda: pg.fetch(asleep))
    assert not pg.fetch(asleep)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_while_writing_leaves_the_good_file_and_no_draft(tmp_path, stop, code):
    line().to_parquet(tmp_path / "t.parquet")
    (tmp_path / "out.csv").write_text("good")
    program = f"""
        import signal
        import pyarrow.csv
        from robustframe.cli.main import main

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
        pyarrow.csv.write_csv = lambda *_: signal.raise_signal({stop})
        main()
    """
    finish(start(program, "audit", "t.parquet", "--y", "y", "--out", "out.csv", cwd=tmp_path), code)
    assert {path.name for path in tmp_path.iterdir()} == {"t.parquet", "out.csv"}
    assert (tmp_path / "out.csv").read_text() == "good"


@pytest.mark.parametrize("run_ids", [("a", "b"), ("a", "a")])
def test_two_runs_at_once_on_one_store(tmp_path, run_ids):
    line().to_parquet(tmp_path / "t.parquet")
    config = 'store = "audits"\n[[check]]\nsource = "t.parquet"\ny = "y"\nx = "x"\nkey = "x"\n'
    (tmp_path / "checks.toml").write_text(config)
    # Each waits with a finished draft until the other has one too.
    program = """
        import os, time
        from pathlib import Path
        import pyarrow.parquet as pq
        from robustframe.cli.main import main

        def write_and_wait(*arguments, write=pq.ParquetWriter.write_table):
            write(*arguments)
            Path(f"{os.getpid()}.ready").touch()
            deadline = time.monotonic() + 60
            while len(list(Path().glob("*.ready"))) < 2:
                assert time.monotonic() < deadline
                time.sleep(0.01)

        pq.ParquetWriter.write_table = write_and_wait
        main()
    """
    for process in [start(program, "run", "checks.toml", "--run-id", id_, cwd=tmp_path) for id_ in run_ids]:
        finish(process, 1)
    assert len(list(tmp_path.glob("*.ready"))) == 2
    stored = {path.name: len(pd.read_parquet(path)) for path in (tmp_path / "audits" / "y").iterdir()}
    assert stored == {f"{id_}.parquet": 2 for id_ in run_ids}
