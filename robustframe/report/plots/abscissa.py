"""What runs along the bottom of a picture."""

import enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.levels import is_category
from robustframe.columns.values import joined, read_predictor, to_floats
from robustframe.hosts.table import ROW
from robustframe.kernels.views import Floats
from robustframe.report.plots import over_time
from robustframe.report.plots.scenes import Scene
from robustframe.text import rounded


class Meaning(enum.Enum):
    NUMBER = enum.auto()
    DATE = enum.auto()  # in days since 1970
    TIME = enum.auto()  # likewise, where the model follows time
    ROW = enum.auto()
    FITTED = enum.auto()  # of several predictors, so that rows at one place may differ in their ranges

    @property
    def is_date(self) -> bool:
        return self in (Meaning.DATE, Meaning.TIME)

    def show(self, value: float) -> str:
        return str(np.datetime64(int(value // 1), "D")) if self.is_date else rounded(value, 6)


class Abscissa(NamedTuple):
    label: str
    values: Floats
    meaning: Meaning


def by_row(scene: Scene) -> Abscissa:
    """A series goes by its time."""
    if (time := scene.audit.options.time) is not None:
        return Abscissa(str(time), over_time.days(scene), Meaning.TIME)
    return Abscissa("row", to_floats(scene.source.column(ROW)), Meaning.ROW)


def by_fitted(scene: Scene) -> Abscissa:
    terms = scene.audit.plan.terms
    if not terms.x_columns or scene.audit.options.time is not None:
        return by_row(scene)
    meaning = Meaning.FITTED if len(terms.names) - terms.intercept > 1 else Meaning.NUMBER
    return Abscissa(f"fitted {terms.label}", scene.columns["fitted"], meaning)


def by_predictor(scene: Scene) -> Abscissa:
    """What the model depends on: the row if on nothing, and the fitted value if on several things."""
    terms, source = scene.audit.plan.terms, scene.source
    if not terms.x_columns or scene.audit.options.time is not None:
        return by_row(scene)
    name, predictors = terms.x_columns[0], terms.predictors(source)
    column = source.column(name, "x")
    if any(predictor.dummies is not None for predictor in predictors):
        return by_fitted(scene)._replace(meaning=Meaning.FITTED)
    if len(terms.x_columns) == 1 and (pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)):
        local = pc.local_timestamp(column) if getattr(column.type, "tz", None) else column
        return Abscissa(str(name), joined(read_predictor(local, name)), Meaning.DATE)
    if len(predictors) == 1:
        return Abscissa(terms.names[-1], joined(predictors[0]), Meaning.NUMBER)
    if len(terms.x_columns) == 1 and not is_category(column.type):
        return Abscissa(str(name), joined(read_predictor(column, name)), Meaning.NUMBER)
    return by_fitted(scene)
