"""What default options find in real tables: python -m tests.benchmarks.real"""

from numbers import Integral

import numpy as np

from tests.benchmarks.markdown import print_table
from tests.real_tables import MEASURES, AbsentTableError


def shown(value):
    return str(value) if isinstance(value, Integral) else f"{100 * value:.3g}%"


def rows():
    for measure in MEASURES:
        table = measure.__name__.replace("_", " ").capitalize()
        try:
            figures = measure()
        except AbsentTableError as absent:
            yield [table, absent, "", "", "skipped"]
            continue
        for figure in figures:
            capped = np.isfinite(figure.at_most)
            target = f"at most {shown(figure.at_most)}" if capped else f"at least {shown(figure.at_least)}"
            yield [table, figure.what, shown(figure.value), target, "yes" if figure.met else "NO"]


if __name__ == "__main__":
    print_table(
        "Real tables, under default options.", ["table", "figure", "measured", "target", "met"], rows()
    )
