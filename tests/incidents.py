"""What goes wrong with nightly loads, planted into a real table, each with the verdict that it must get."""

from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = pd.Timedelta(days=1)
FAIL, NO_PASS = {"fail"}, {"fail", "warn"}


class Night(NamedTuple):
    """A table with the columns day, group and y, up to the day `tonight`."""

    table: pd.DataFrame
    tonight: pd.Timestamp

    def load(self, back=0):
        return self.table.day == self.tonight - back * DAY

    def since(self, back):
        return self.table.day >= self.tonight - back * DAY

    def some(self, share, back=0):
        """That share of a load, and at least one row."""
        rows = self.table[self.load(back) & self.table.y.notna()]
        return self.table.index.isin(rows.sample(max(round(share * len(rows)), 1), random_state=0).index)

    def top(self, count):
        return self.table.group.isin(self.table.group.value_counts().index[:count])

    def scaled(self, rows, factor):
        return self.table.assign(y=self.table.y.mask(rows, self.table.y * factor))

    def renamed(self, rows, names):
        return self.table.assign(group=self.table.group.mask(rows, names))

    def added(self, rows, factor=1, **columns):
        return pd.concat([self.table, self.scaled(rows, factor)[rows].assign(**columns)], ignore_index=True)


class Incident(NamedTuple):
    plant: object  # from a Night to the table that is checked
    verdicts: set = FAIL
    last_run: int = 1  # so many nights before
    says: str = ""


INCIDENTS = {
    "a load that no run saw is ×100": Incident(lambda n: n.scaled(n.load(1), 100), last_run=2),
    "rows come late, ×100": Incident(lambda n: n.added(n.some(0.02, back=9), 100)),
    "an old load is rewritten, ×100": Incident(lambda n: n.scaled(n.load(9), 100)),
    "an old load is sent again": Incident(lambda n: n.added(n.load(9))),
    "the whole history is ×100": Incident(lambda n: n.scaled(n.table.y.notna(), 100), says="×100"),
    "the largest group's history is deleted": Incident(lambda n: n.table[~n.top(1)], says="has lost"),
    "nothing came": Incident(lambda n: n.table[~n.load()], says="Nothing new"),
    "three loads are absent": Incident(lambda n: n.table[n.load() | ~n.since(3)], last_run=4, says="missing"),
    "an old load is dated 2099": Incident(
        lambda n: n.table.assign(day=n.table.day.mask(n.load(20), pd.Timestamp("2099"))), NO_PASS, says="2099"
    ),
    "40% of y is null": Incident(lambda n: n.scaled(n.some(0.4), np.nan), says="missing"),
    "40% of by is null": Incident(lambda n: n.renamed(n.some(0.4), None), says="null"),
    "the five largest groups are absent": Incident(
        lambda n: n.table[~(n.load() & n.top(5))], says="sent nothing"
    ),
    "eight labels turn upper case": Incident(
        lambda n: n.renamed(n.load() & n.top(8), n.table.group.str.upper()), says="sent nothing"
    ),
    "a new group is ×100": Incident(lambda n: n.added(n.some(0), 100, group="novel"), NO_PASS, says="novel"),
    "the load is ×100": Incident(lambda n: n.scaled(n.load(), 100), says="×"),
    "the load is doubled": Incident(lambda n: n.added(n.load())),
    "the load is halved": Incident(lambda n: n.table[~n.some(0.5)]),
    "one row is ×10": Incident(lambda n: n.scaled(n.some(0), 10)),
    "a group has been ×1.35 for ten loads": Incident(
        lambda n: n.scaled(n.since(9) & n.top(1), 1.35), NO_PASS, last_run=0, says="has been"
    ),
    "a group has been in cents for 40 loads": Incident(
        lambda n: n.scaled(n.since(39) & n.top(1), 100), last_run=0, says="has been"
    ),
}
