"""Checking a table in Postgres: python -m tests.benchmarks.databases [--large]

The command's time on 1M rows, in this process, against fetching them through ADBC and checking them in the
library. Each is a median. With --large, also the peak memory of the command on 20M rows.
"""

import argparse
import io
import os
import statistics
import sys
import tempfile
import time
import timeit
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pyarrow as pa
from adbc_driver_postgresql.dbapi import connect

import robustframe as rf
from robustframe.cli.main import execute
from tests import postgres
from tests.benchmarks.markdown import print_table

REPEATS, GROUP_ROWS = 3, 50
TYPES = ("double precision", "numeric(12, 2)", "numeric")
CHECK = 'table = "orders"\ny = "total"\nx = "quantity"\nby = "product"\nkey = "id"\nmax_flagged = 0.01'
RUN = ["run", "checks.toml", "--json"]
# One total in 100,000 is in cents.
ORDERS = """DROP TABLE IF EXISTS orders; SELECT setseed(0);
    CREATE UNLOGGED TABLE orders AS
    SELECT id, DATE '2025-01-01' + id % 365 AS day, 'product ' || product AS product, quantity,
        round((quantity * (10 + product % 90) + random() + random())::numeric
            * CASE id % 100000 WHEN 0 THEN 100 ELSE 1 END, 2)::{kind} AS total
    FROM (SELECT id, id % {groups} AS product, 1 + (random() * 19)::int AS quantity
        FROM generate_series(1, {rows}) AS id) AS drawn"""


def seconds(work):
    return statistics.median(timeit.repeat(work, number=1, repeat=REPEATS))


def fill(server, rows, kind):
    with connect(server.uri(), autocommit=True) as connection, connection.cursor() as cursor:
        cursor.executescript(ORDERS.format(rows=rows, groups=rows // GROUP_ROWS, kind=kind))


def fetch(server):
    with connect(server.uri()) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM orders")
        return cursor.fetch_arrow_table()


def run_command():
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert execute(RUN) == 0


def compare(server, kind):
    fill(server, 1_000_000, kind)
    table = fetch(server)
    totals = table["total"].combine_chunks()
    table = table.set_column(4, "total", getattr(totals, "storage", totals).cast(pa.float64()))
    fetching = seconds(lambda: fetch(server))
    library = seconds(lambda: rf.check(table, "total", "quantity", by="product", key="id"))
    command = seconds(run_command)
    return [kind, *(f"{value:.2f}" for value in (fetching, library, command, command / (fetching + library)))]


def peak(server, rows):
    """A child's peak starts from its parent's size, so this runs before the parent has held any table."""
    fill(server, rows, TYPES[1])
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    command = [sys.executable, "-m", "robustframe", *RUN]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
    assert status == 0
    return [f"{rows:,}", f"{time.perf_counter() - start:.0f}", f"{usage.ru_maxrss * 1024 / 1e9:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    with postgres.running() as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("checks.toml").write_text(f'[[check]]\nsource = "{server.uri()}"\n{CHECK}')
        if large:  # The smaller table is about the largest that is held in memory.
            sizes = (3_000_000, 20_000_000)
            print_table("A new process.", ["rows", "seconds", "peak GB"], (peak(server, n) for n in sizes))
        header = ["type of y", "fetch", "library", "command", "÷ (fetch + library)"]
        print_table("Seconds for 1M rows.", header, (compare(server, kind) for kind in TYPES))


if __name__ == "__main__":
    main()
