"""What runs along the bottom of a picture."""

import enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.levels import is_category
from robustframe.columns.source import Source
from robustframe.columns.terms import Terms
from robustframe.columns.values import joined, read_predictor
from robustframe.kernels.views import Floats, Ints
from robustframe.report.plots.text import show


class Meaning(enum.Enum):
    NUMBER = enum.auto()
    DATE = enum.auto()  # in days since 1970
    ROW = enum.auto()
    FITTED = enum.auto()  # of several predictors, so that rows at one place may differ in their ranges


class Abscissa(NamedTuple):
    label: str
    values: Floats
    meaning: Meaning

    def show(self, value: float) -> str:
        return show(np.datetime64(int(value // 1), "D") if self.meaning is Meaning.DATE else value)


def by_row(positions: Ints) -> Abscissa:
    return Abscissa("row", positions.astype(np.float64), Meaning.ROW)


def by_fitted(terms: Terms, fitted: Floats) -> Abscissa:
    several = len(terms.names) - terms.intercept > 1
    return Abscissa(f"fitted {terms.label}", fitted, Meaning.FITTED if several else Meaning.NUMBER)


def by_predictor(source: Source, terms: Terms, positions: Ints, fitted: Floats) -> Abscissa:
    """What the model depends on: the row if on nothing, and the fitted value if on several things."""
    if not terms.x_columns:
        return by_row(positions)
    name, predictors = terms.x_columns[0], terms.predictors(source)
    column = source.column(name, "x")
    if any(predictor.dummies is not None for predictor in predictors):
        return by_fitted(terms, fitted)._replace(meaning=Meaning.FITTED)
    if len(terms.x_columns) == 1 and (pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)):
        local = pc.local_timestamp(column) if getattr(column.type, "tz", None) else column
        return Abscissa(str(name), joined(read_predictor(local, name)), Meaning.DATE)
    if len(predictors) == 1:
        return Abscissa(terms.names[-1], joined(predictors[0]), Meaning.NUMBER)
    if len(terms.x_columns) == 1 and not is_category(column.type):
        return Abscissa(str(name), joined(read_predictor(column, name)), Meaning.NUMBER)
    return by_fitted(terms, fitted)
