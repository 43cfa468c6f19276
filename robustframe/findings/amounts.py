"""An audit's numbers as a person expects them: in the column's units, and never of an impossible sign."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.terms import Terms
from robustframe.columns.values import read_numbers, to_floats
from robustframe.kernels.views import Floats

# What undoes each function that a formula commonly applies to y.
_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "sqrt": lambda values: np.maximum(values, 0.0) ** 2,
}


class Response(NamedTuple):
    """What is checked. Where a formula takes the logarithm or root of a column, it is that column."""

    terms: Terms
    column: Hashable | None  # None where the left side of a formula cannot be undone
    function: str | None = None  # that is undone

    @classmethod
    def of(cls, terms: Terms) -> "Response":
        if terms.is_plain:
            return cls(terms, terms.y_columns[0])
        function, _, argument = terms.label.replace("`", "").removeprefix("np.").partition("(")
        if function in _INVERSES and [argument] == [f"{name})" for name in terms.y_columns]:
            return cls(terms, terms.y_columns[0], function)
        return cls(terms, None)

    @property
    def label(self) -> str:
        return self.terms.label if self.column is None else str(self.column)

    def found(self, source: Source) -> Floats:
        if self.column is None:
            return self.terms.response(source)
        return read_numbers(source.column(self.column), self.column, "y")

    def expected(self, source: Source, prefix: str) -> tuple[Floats, Floats, Floats]:
        """The expected value of each audited row, and the lower and upper end of its range."""
        fitted, lower, upper = (
            to_floats(source.column(prefix + name)) for name in ("fitted", "lower", "upper")
        )
        if self.function is None:
            return within_sign(fitted, lower, upper), lower, upper
        undo = _INVERSES[self.function]
        with np.errstate(over="ignore"):
            return undo(fitted), undo(lower), undo(upper)


def within_sign(fitted: Floats, lower: Floats, upper: Floats) -> Floats:
    """Where y keeps to one side of zero its range does too, but its line may cross."""
    return np.clip(fitted, np.where(lower >= 0.0, 0.0, -np.inf), np.where(upper <= 0.0, 0.0, np.inf))
