"""What default options find in real tables: python -m tests.benchmarks.real"""

import warnings
from numbers import Integral

import numpy as np
import pandas as pd

import robustframe as rf
from tests.benchmarks.markdown import print_sections
from tests.public_jobs import JOBS, SLIPS
from tests.real_tables import MEASURES, AbsentTableError
from tests.results import flags


def shown(value):
    return str(value) if isinstance(value, Integral) else f"{100 * value:.3g}%"


def known_figures(seed):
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


def measure_job(job, seed):
    table = job.table()
    with warnings.catch_warnings(record=True, action="always", category=rf.ModelWarning) as warned:
        flagged = flags(job.audit(table)).mean()
    planted = job.planted(seed)
    found = flags(planted).groupby(planted["kind"]).mean()
    # Where zeros or negative values are usual, a value that is too small cannot be told from them.
    positive = (table[job.y] <= 0).mean() < 0.01
    named = planted.dropna(subset="robust_slip")
    return {
        "flagged": flagged,
        "warned": bool(warned),
        "precision": planted["precision"].mean(),
        **{kind: found[kind] for kind, factor in SLIPS.items() if positive or factor > 1},
        "found": flags(planted).sum(),
        "named": len(named),
        "right": (named["robust_slip"] == named["kind"]).sum(),
    }


def first_audits(seed):
    jobs = pd.DataFrame(measure_job(job, seed) for job in JOBS)
    long_lists = jobs["flagged"] > 0.025
    yield ["rows flagged, in the median table", shown(jobs["flagged"].median())]
    yield ["tables with over 2.5% flagged", f"{long_lists.sum()} of {len(jobs)}"]
    yield ["tables with a ModelWarning", f"{jobs['warned'].sum()} of {len(jobs)}"]
    yield ["average precision of the ranks", f"{jobs['precision'].mean():.2f}"]
    for kind in SLIPS:
        yield [f"planted `{kind}` flagged", f"{jobs[kind].mean():.0%}"]
    yield ["flagged slips that are named", f"{jobs['named'].sum() / jobs['found'].sum():.0%}"]
    yield ["names that are right", f"{jobs['right'].sum() / jobs['named'].sum():.1%}"]


SECTIONS = {
    "known": (
        "Real tables, under default options.",
        ["table", "figure", "measured", "target", "met"],
        known_figures,
    ),
    "public": (
        "First audits of public tables, as they are and with a slip planted in one row of 150.",
        ["figure", "measured"],
        first_audits,
    ),
}


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.ModelWarning)
    print_sections(__doc__, SECTIONS)
