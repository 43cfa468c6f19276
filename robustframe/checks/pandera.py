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
from robustframe.hosts.registry import memory_table_of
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

    polars_data = require("pandera.api.polars.types", "pandera").PolarsData

    def validate(data: Any) -> Any:
        if not isinstance(data, polars_data):
            return _by_label(check(data, y, x, **options), data.index)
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


def _by_label(result: CheckResult[Any], index: "pd.Index[Any]") -> "pd.Series[bool]":
    """pandera finds a failure case by its label, so it would drop the sound rows that share one."""
    valid = _valid_rows(result)
    if index[valid].isin(index[~valid]).any():
        advice = "Sound rows share the index labels of flagged ones. To drop those alone, reset the index."
        raise CheckFailed(f"{_in_one_line(result)} {advice}")
    return pd.Series(valid, index)


def _valid_rows(result: CheckResult[Any]) -> Bools:
    valid, evidence = np.ones(len(result.frame), np.bool_), result.evidence
    if result.failures == ("flagged",):
        positions, loading = evidence.flagged.positions, evidence.scope.loading
        if loading is not None and loading.later.number:  # Positions count the rows that were not left out.
            positions = loading.later.others(memory_table_of(result.frame).whole)[positions]
        valid[positions] = evidence.marks.accepted
    elif not result.passed:
        raise CheckFailed(_in_one_line(result))
    for reason in result.verdict.reasons:
        if reason.failure is None:
            warnings.warn(f"Check {result.name!r}: {reason.text}", stacklevel=1)
    return valid


def _in_one_line(result: CheckResult[Any]) -> str:
    """pandera drops the line breaks of a message."""
    lines = (line.strip() for line in str(result).splitlines())
    return " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines)
