"""Formulas. Importing this package imports formulaic, which is slow, so `frames.terms` does so only on use.

`parsing` reads the text into `factors`, none of which is ever run as code; `terms` makes predictors of them.
"""

from robustframe.columns.formula.parsing import Formula, parse_formula
from robustframe.columns.formula.terms import FormulaTerms

__all__ = ["Formula", "FormulaTerms", "parse_formula"]
