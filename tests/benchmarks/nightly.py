"""How scheduled checks fare on sound and on spoiled loads: python -m tests.benchmarks.nightly [PART]...

The parts are nights, incidents, sizes, tables and costs. Only the last one is a timing.
"""

import sys
import tempfile
import timeit
from collections import Counter

import pandas as pd

import robustframe as rf
from tests.benchmarks.markdown import print_table
from tests.benchmarks.real import shown
from tests.incidents import DAY, INCIDENTS
from tests.load_sizes import PATTERNS, odd_share
from tests.replays import REPLAYS, missed_incidents, untouched
from tests.tables import shuffled, sound

MODEL = {"y": "y", "x": "x1", "by": "group"}
NIGHTS, PLANTINGS, SOUND_TABLES, STORED_RUNS = 100, 5, 10, 1_000
HISTORIES = range(65, 165)


def nights():
    rows = []
    for table in REPLAYS:
        replay = table()
        runs = untouched(replay, NIGHTS)
        special = [run["status"] for day, run in runs.items() if replay.is_special(day)]
        ordinary = Counter(run["status"] for day, run in runs.items() if not replay.is_special(day))
        closures = {day for day in replay.closures if day in runs and not replay.is_special(day)}
        closed = sum(runs[day]["status"] == "fail" for day in closures)
        verdicts = [ordinary[status] for status in ("pass", "warn", "fail")]
        rows.append([table.__name__, *verdicts, closed, len(special), special.count("fail")])
    columns = ["table", "ordinary nights that pass", "warn", "fail", "of which a station was closed"]
    columns += ["holidays and storms", "of which fail"]
    print_table(f"{NIGHTS} untouched nights, with a store and default options.", columns, rows)


def incidents():
    misses = []
    for replay in (table() for table in REPLAYS):
        ordinary = [day for day in replay.days(NIGHTS) if not replay.is_special(day)]
        days = ordinary[:: -(len(ordinary) // PLANTINGS)][:PLANTINGS]
        misses.append(Counter(what for day in days for what in missed_incidents(replay, day, INCIDENTS)))
    print_table(
        f"Incidents that got their verdict and were named, of {PLANTINGS} nights each.",
        ["incident", *(table.__name__ for table in REPLAYS)],
        ([what, *(PLANTINGS - each[what] for each in misses)] for what in INCIDENTS),
    )


def sizes():
    print_table(
        "Generated loads whose size is found unusual.",
        ["sizes", "sound", "doubled", "halved"],
        ([each, *(shown(odd_share(each, HISTORIES, factor)) for factor in (1, 2, 0.5))] for each in PATTERNS),
    )


def tables():
    lines = []
    for rows in (20, 50, 1000):
        passed = caught = 0
        for seed in range(SOUND_TABLES):
            table = sound(1_000_000 // rows, rows, seed=seed)
            passed += rf.check(table, **MODEL).passed
            wrong = table.sample(3, random_state=seed).index
            table.loc[wrong, "y"] *= [10, 0, 100]
            caught += wrong.isin(rf.check(table, **MODEL).flagged.index).all()
        lines.append([rows, f"{passed} of {SOUND_TABLES}", f"{caught} of {SOUND_TABLES}"])
    columns = ["rows in a group", "sound tables that pass", "three gross errors all flagged"]
    print_table("Tables of a million rows, under default options.", columns, lines)


def costs():
    table = sound(20_000, 50).assign(id=lambda t: t.index, load=lambda t: t.index % 50)
    table = shuffled(table.assign(day=pd.Timestamp("2025") + table.load * DAY))
    with tempfile.TemporaryDirectory() as store:
        nightly = MODEL | {"key": "id", "store": store, "as_of": table.day.max()}
        few = table[table.group.isin(table.group[:3])]
        for _ in range(STORED_RUNS):
            rf.check(few, batch="load", **nightly)
        calls = {
            "audit": lambda: rf.audit(table, **MODEL),
            "check": lambda: rf.check(table, **MODEL),
            "check with numbered loads, key and store": lambda: rf.check(table, batch="load", **nightly),
            "check with dated loads, key and store": lambda: rf.check(table, batch="day", **nightly),
        }
        seconds = {name: min(timeit.repeat(call, number=1, repeat=4)) for name, call in calls.items()}
    print_table(
        f"A million rows in 20,000 groups. The store holds {STORED_RUNS:,} runs of the check.",
        ["call", "seconds", "times the audit"],
        ([name, f"{each:.2f}", f"{each / seconds['audit']:.1f}"] for name, each in seconds.items()),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (nights, incidents, sizes, tables, costs)}
    for name in sys.argv[1:] or parts:
        parts[name]()
