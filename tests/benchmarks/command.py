"""What the command adds to the library call, on 1M rows: python -m tests.benchmarks.command

Start-up is the time of the same command on 1,000 rows. Each time is a median. The second table gives
the CPU time of the command in this process, which start-up and a busy machine do not blur.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import robustframe as rf
from robustframe.cli.main import execute
from tests.benchmarks.markdown import print_table
from tests.tables import shuffled, sound

REPEATS = 3
MODEL = ["--y", "y", "--x", "x1", "--by", "group"]


def seconds(work, clock=time.perf_counter):
    return statistics.median(timeit.repeat(work, timer=clock, number=1, repeat=REPEATS))


def command_seconds(table, path):
    (table.to_csv if path.suffix == ".csv" else table.to_parquet)(path, index=False)
    options = [*MODEL, "--out", path.with_name("flagged.parquet")]
    command = [sys.executable, "-m", "robustframe", "audit", path, *options]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def compare(table, path, library):
    start_up, whole = command_seconds(table[table["group"] < 20], path), command_seconds(table, path)
    ratios = whole / (library + start_up), (whole - start_up) / library
    return [path.suffix, *(f"{value:.2f}" for value in (library, start_up, whole, *ratios))]


def compare_cpu(table, path):
    library = seconds(lambda: rf.audit(table, "y", "x1", by="group"), time.process_time)
    command = seconds(lambda: execute(["audit", str(path), *MODEL, "--quiet"]), time.process_time)
    return [path.suffix, *(f"{value:.2f}" for value in (library, command, command / library))]


def main():
    table = shuffled(sound(20_000, 50)[["group", "x1", "y"]])
    library = seconds(lambda: rf.audit(table, "y", "x1", by="group"))
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Seconds.",
            ["file", "library", "start-up", "command", "÷ (library + start-up)", "less start-up, ÷ library"],
            (compare(table, Path(folder, name), library) for name in ("t.parquet", "t.csv")),
        )
        print_table(
            "Seconds of CPU.",
            ["file", "library", "command", "÷ library"],
            (compare_cpu(table, Path(folder, name)) for name in ("t.parquet", "t.csv")),
        )


if __name__ == "__main__":
    main()
