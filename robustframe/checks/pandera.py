"""A check as part of a pandera schema."""

import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
import polars as pl

from robustframe.checks.result import CheckFailed, CheckResult
from robustframe.checks.rules import CheckKeywords, parse
from robustframe.checks.running import check
from robustframe.errors import RobustFrameError, require
from robustframe.kernels.views import Bools
from robustframe.options import Names

if TYPE_CHECKING:
    from pandera.api.checks import Check


def pandera_check(y: Hashable, x: Names | None = None, **options: Unpack[CheckKeywords]) -> "Check":
    """`check` as a `pandera.Check`, for the `checks` of a pandas or polars DataFrameSchema.

    Where flags alone fail it, the flagged rows are pandera's failure cases. Any other failure is one of
    the whole table.
    """
    _, rules = parse(y, x, **options)  # A wrong option is refused where the schema is defined.

    def validate(data: Any) -> Any:
        if isinstance(data, pd.DataFrame):
            return pd.Series(_valid_rows(check(data, y, x, **options)), data.index)
        try:
            return pl.LazyFrame({"valid": _valid_rows(check(data.lazyframe.collect(), y, x, **options))})
        except RobustFrameError as error:
            # A polars schema with drop_invalid_rows would swallow the error and keep every row.
            warnings.warn(str(error), stacklevel=1)
            return False

    # By default pandera would let a flagged row pass for a null in any of its columns.
    made: Check = require("pandera.api.checks", "pandera").Check(
        validate, name=f"robustframe({rules.name})", ignore_na=False
    )
    return made


def _valid_rows(result: CheckResult[Any]) -> Bools:
    valid, evidence = np.ones(len(result.frame), np.bool_), result._evidence
    if result.failures == ("flagged",):
        valid[evidence.flagged.positions] = evidence.accepted
    elif not result.passed:
        # pandera drops the line breaks of a message.
        lines = (line.strip() for line in str(result).splitlines())
        raise CheckFailed(" ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines))
    for reason in result._reasons:
        if reason.failure is None:
            warnings.warn(f"Check {result.name!r}: {reason.text}", stacklevel=1)
    return valid
