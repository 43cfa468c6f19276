"""A model's terms: how a table's columns become y and the predictors, now and for new rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.engine.options import Options
from robustframe.engine.rows import MAX_COEFFICIENTS, UNSEEN_LEVEL, Predictor, Rows
from robustframe.errors import RobustFrameError
from robustframe.frames.keys import Grouping, match
from robustframe.frames.source import Source
from robustframe.frames.values import is_text, read_numbers, read_predictor, read_train, read_weights
from robustframe.kernels.views import Floats

INTERCEPT = "Intercept"


class Terms(Protocol):
    @property
    def intercept(self) -> bool: ...

    @property
    def names(self) -> list[str]:
        """One for each coefficient, the intercept first."""

    def response(self, source: Source) -> Floats: ...

    def predictors(self, source: Source) -> tuple[Predictor, ...]: ...


@dataclass(frozen=True)
class ColumnTerms:
    """Terms given as `y` and `x`."""

    y: Hashable
    x: tuple[Hashable, ...]
    intercept: bool
    levels: tuple[pa.Array | None, ...]  # for each x that is a category, its values in order

    @classmethod
    def learn(cls, source: Source, options: Options) -> "ColumnTerms":
        columns = (source.column(name, "x") for name in options.x)
        levels = tuple(
            _levels(column, name) if is_category(column.type) else None
            for name, column in zip(options.x, columns, strict=True)
        )
        return cls(options.y, options.x, options.intercept, levels)

    @property
    def _dummies(self) -> list[range | None]:
        """The first level is the baseline, but for the first category of a model without an intercept."""
        dummies: list[range | None] = []
        for levels in self.levels:
            has_baseline = self.intercept or any(earlier is not None for earlier in dummies)
            dummies.append(None if levels is None else range(int(has_baseline), len(levels)))
        return dummies

    @property
    def names(self) -> list[str]:
        names = [INTERCEPT] if self.intercept else []
        for name, levels, dummies in zip(self.x, self.levels, self._dummies, strict=True):
            if levels is None or dummies is None:
                names.append(str(name))
            else:
                names += [f"{name}[{'T.' * dummies.start}{levels[code]}]" for code in dummies]
        return names

    def response(self, source: Source) -> Floats:
        return read_numbers(source.column(self.y, "y"), self.y, "y")

    def predictors(self, source: Source) -> tuple[Predictor, ...]:
        return tuple(
            read_predictor(source.column(name, "x"), name)
            if levels is None
            else Predictor(level_codes(source.column(name, "x"), levels, name), dummies=dummies)
            for name, levels, dummies in zip(self.x, self.levels, self._dummies, strict=True)
        )


def learn_terms(source: Source, options: Options) -> Terms:
    if options.y in options.x:
        raise RobustFrameError(f"x: {options.y!r} is also y, and would explain every value of itself.")
    terms = ColumnTerms.learn(source, options)
    check_width(len(terms.names))
    return terms


def read_rows(source: Source, terms: Terms, options: Options) -> Rows:
    weights, train = options.weights, options.train
    return Rows(
        terms.response(source),
        terms.predictors(source),
        terms.intercept,
        None if weights is None else read_weights(source.column(weights, "weights"), weights),
        None if train is None else read_train(source.column(train, "train"), train),
    )


def check_width(coefficients: int) -> None:
    if coefficients == 0:
        raise RobustFrameError("There is nothing to fit: give x, or leave intercept=True.")
    if coefficients > MAX_COEFFICIENTS:
        raise RobustFrameError(
            f"The model has {coefficients:,} coefficients, and the limit is {MAX_COEFFICIENTS}. "
            "A category adds one for each level: give the large ones as by, not as x."
        )


def is_category(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or pa.types.is_dictionary(kind))


def _levels(column: pa.Array, name: Hashable) -> pa.Array:
    levels = Grouping([column], len(column)).keys[0].drop_null()
    if len(levels) > MAX_COEFFICIENTS:
        raise RobustFrameError(
            f"x: column {name!r} has {len(levels):,} distinct values, such as {levels[0].as_py()!r:.60}, and each "
            f"would get a coefficient; the limit is {MAX_COEFFICIENTS}. Give it as by, convert it to numbers, or "
            "leave it out if it is an id."
        )
    return levels.take(pc.sort_indices(levels.storage if isinstance(levels, pa.ExtensionArray) else levels))


def level_codes(column: pa.Array, levels: pa.Array, name: Hashable) -> Floats:
    """Each row's position among the levels; NaN for null."""
    grouping = Grouping([column], len(column))
    positions = match([levels], grouping.keys, [name], grouping.count)
    codes = np.where(positions < 0, UNSEEN_LEVEL, positions)
    codes[grouping.keys[0].is_null().to_numpy(zero_copy_only=False)] = np.nan
    return codes.take(grouping.codes)
