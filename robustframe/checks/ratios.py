"""Rows' values as multiples of the expected ones."""

import numpy as np

from robustframe.columns.source import Source
from robustframe.findings.amounts import Response
from robustframe.kernels.views import Bools, Floats
from robustframe.pipeline.audit import Audit


def row_ratios(source: Source, response: Response, prefix: str) -> Floats:
    expected, _, _ = response.expected(source, prefix)
    with np.errstate(all="ignore"):
        return np.asarray(response.found(source) / expected)


def audited_ratios(audit: Audit, rows: Source) -> Floats:
    return row_ratios(rows, Response.of(audit.plan.terms), audit.options.prefix)


def is_power_of_ten(ratios: Floats, within: float = 1.125) -> Bools:
    """Other than 1, and to `within` that factor."""
    with np.errstate(all="ignore"):
        digits = np.log10(ratios)
        return np.asarray((np.rint(digits) != 0) & (np.abs(digits - np.rint(digits)) < np.log10(within)))
