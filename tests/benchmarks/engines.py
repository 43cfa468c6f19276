"""What each engine adds to the time of an audit, and SQL on a file larger than memory.

python -m tests.benchmarks.engines [overhead] [scale]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import polars as pl

import robustframe as rf
from robustframe.quoting import literal
from tests.benchmarks.markdown import print_table
from tests.engines import local_spark

GROUP_ROWS = 20
MEMORY_LIMIT = "500MB"
AUDIT = "FROM robust_audit({}, y := 'y', x := 'x', by := 'shop')"


def write_table(path, rows):
    """Each row falls in a group at random, and one in a hundred is far off its group's line."""
    uniform = "(hash(id, {}) % 1000003 + 0.5) / 1000003".format
    normal = f"sqrt(-2 * ln({uniform(1)})) * cos(2 * pi() * {uniform(2)})"
    duckdb.connect().execute("SET enable_progress_bar = false").sql(f"""
        SELECT id, (hash(id) % {rows // GROUP_ROWS})::BIGINT AS shop, 1 + 19 * {uniform(3)} AS x,
            10 + (5 + shop % 10) * x + 2 * {normal} + 30 * (id % 100 = 0)::INT AS y
        FROM range({rows}) AS ids(id)""").write_parquet(str(path))


def best(work):
    """The first of the runs warms up."""
    return min(timeit.repeat(work, number=1, repeat=4))


def overhead(folder):
    """Each engine starts from a table in its own memory, and makes every result column of every row."""
    path = folder / "table.parquet"
    write_table(path, 2_000_000)
    call = {"y": "y", "x": "x", "by": "shop"}
    frame = pl.read_parquet(path)
    table = frame.to_pandas()
    eager = best(lambda: rf.audit(table, **call))

    def line(engine, work):
        seconds = best(work)
        return engine, f"{seconds:.2f}", f"{seconds / eager:.2f}"

    yield "pandas", f"{eager:.2f}", "1"
    yield line("lazy polars", lambda: rf.audit(frame.lazy(), **call).collect())

    connection = duckdb.connect()
    rf.register(connection)
    connection.read_parquet(str(path)).create("sales")
    yield line("SQL", lambda: connection.sql(AUDIT.format("'sales'")).to_arrow_table())

    cached = local_spark({}).read.parquet(str(path)).cache()
    yield line("Spark", lambda: rf.audit(cached, **call).write.format("noop").mode("overwrite").save())


def audit_file(source, target):
    """Seconds on the clock and on the processors, and the process's peak of resident memory in bytes."""
    connection = duckdb.connect(config={"memory_limit": MEMORY_LIMIT, "temp_directory": f"{target}.spill"})
    connection.execute("SET enable_progress_bar = false")
    rf.register(connection)
    rf.audit(rf.datasets.election(), "votes", "valid_votes", by="municipality")  # Loads the kernels.
    start, spent = time.perf_counter(), time.process_time()
    connection.execute(f"COPY ({AUDIT.format(literal(str(source)))}) TO {literal(str(target))}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, time.process_time() - spent, peak


def in_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def scale(folder):
    source, times = folder / "table.parquet", []
    for rows in (5_000_000, 50_000_000):
        in_new_process(write_table, source, rows)
        seconds, processor, peak = in_new_process(audit_file, source, folder / "audited.parquet")
        times.append(seconds)
        yield (
            f"{rows:,}",
            f"{seconds:.1f}",
            f"{seconds / times[0]:.1f}",
            f"{processor:.1f}",
            f"{peak / 1e9:.2f}",
        )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["overhead", "scale"]
    with tempfile.TemporaryDirectory() as scratch:
        # First, as a process inherits the peak memory of the one that starts it.
        if "scale" in parts:
            title = f"SQL from Parquet to Parquet, memory_limit = {MEMORY_LIMIT}"
            print_table(
                title, ["rows", "seconds", "times the first", "CPU seconds", "peak GB"], scale(Path(scratch))
            )
        if "overhead" in parts:
            title = f"2,000,000 rows in groups of about {GROUP_ROWS}"
            print_table(title, ["engine", "seconds", "times pandas"], overhead(Path(scratch)))
