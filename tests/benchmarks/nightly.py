"""How often scheduled checks fail, on sound and on spoiled loads: python -m tests.benchmarks.nightly"""

import tempfile
import timeit

import robustframe as rf
from tests.benchmarks.markdown import print_table
from tests.benchmarks.real import shown
from tests.load_sizes import PATTERNS, odd_share
from tests.replays import MIN_RATIO, REPLAYS, SPOILS
from tests.tables import shuffled, sound

MODEL = {"y": "y", "x": "x1", "by": "group"}
SOUND_TABLES = 10
HISTORIES = range(65, 165)


def replays():
    for replay in REPLAYS:
        figures = replay()
        met = "yes" if all(figure.met for figure in figures) else "NO"
        yield [replay.__name__.replace("_", " ").capitalize(), *(shown(f.value) for f in figures), met]


def sizes():
    for pattern in PATTERNS:
        yield [pattern, *(shown(odd_share(pattern, HISTORIES, factor)) for factor in (1, 2, 0.5))]


def million_rows():
    for rows in (20, 50, 1000):
        passed = caught = 0
        for seed in range(SOUND_TABLES):
            table = sound(1_000_000 // rows, rows, seed=seed)
            passed += rf.check(table, **MODEL).passed
            wrong = table.sample(3, random_state=seed).index
            table.loc[wrong, "y"] *= [10, 0, 100]
            caught += wrong.isin(rf.check(table, **MODEL).flagged.index).all()
        yield [rows, f"{passed} of {SOUND_TABLES}", f"{caught} of {SOUND_TABLES}"]


def costs():
    table = shuffled(sound(20_000, 50).assign(id=lambda t: t.index, load=lambda t: t.index % 50))
    with tempfile.TemporaryDirectory() as store:
        calls = {
            "audit": lambda: rf.audit(table, **MODEL, scope="table"),
            "check": lambda: rf.check(table, **MODEL),
            "check with store": lambda: rf.check(table, **MODEL, store=store),
            "check with batch, key and store": lambda: rf.check(
                table, **MODEL, batch="load", key="id", store=store
            ),
        }
        for name, call in calls.items():
            yield [name, f"{min(timeit.repeat(call, number=1, repeat=3)):.2f}"]


if __name__ == "__main__":
    print_table(
        f"Nightly runs that fail, with min_ratio={MIN_RATIO}.",
        ["table", "untouched", *SPOILS, "met"],
        replays(),
    )
    print_table(
        "Generated loads whose size is found unusual.", ["sizes", "sound", "doubled", "halved"], sizes()
    )
    print_table(
        "Tables of a million rows, under default options.",
        ["rows in a group", "sound tables that pass", "three gross errors all flagged"],
        million_rows(),
    )
    print_table("A million rows in 20,000 groups.", ["call", "seconds"], costs())
