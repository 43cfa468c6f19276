"""Flags that are given outright, so that a test of merging does not depend on what a model flags."""

import numpy as np
import pandas as pd
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.findings import Findings
from robustframe.findings.merging import merge
from robustframe.findings.naming import Naming
from robustframe.findings.suspects import CheckedRows, Comparison, Suspects
from robustframe.hosts.registry import table_of


def sales(rows=1200, products=("tea", "rice", "salt", "oil"), noise=0.03):
    rng = np.random.default_rng(0)
    expected = 10.0 * rng.integers(5, 80, rows)
    table = {"id": np.arange(rows), "product": np.resize(products, rows), "expected": expected}
    return pd.DataFrame(table).assign(total=expected * rng.uniform(1 - noise, 1 + noise, rows), wrong=False)


def spoil(table, rows, *, times=1.0, plus=0.0):
    table.loc[rows, "total"] = table.loc[rows, "total"] * times + plus
    table.loc[rows, "wrong"] = True
    return table


def part_of(table, product, share):
    rows = table.index[table["product"] == product]
    return rows[: round(share * len(rows))]


def suspects_of(table, width=0.04):
    """The rows that are `wrong`, each with a range of that `width` to either side."""
    flagged = table[table["wrong"]]
    values, expected = flagged["total"].to_numpy(), flagged["expected"].to_numpy()
    return Suspects(
        Comparison("total", ["quantity"], ["product"], table["product"].nunique()),
        total=float(table["total"].abs()[np.isfinite(table["total"])].sum()),
        flags=np.arange(len(flagged)),
        values=values,
        expected=expected,
        lower=np.maximum(expected * (1 - width), 0.0),
        upper=expected * (1 + width),
        strengths=np.full(len(flagged), 20.0),
        rows=Source.of(pa.table(flagged)),
        naming=Naming(["id"], is_unique=True),
        slip=lambda cell: None,
        checked=CheckedRows(table_of(table), "total"),
    )


def findings_of(table, order="evidence", **options):
    return Findings(merge([suspects_of(table, **options)]), order)


def sizes(findings):
    return sorted((finding.kind, finding.rows) for finding in findings)
