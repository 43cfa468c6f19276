"""`.robust` on pandas and polars frames: the public functions, with the frame filled in."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import polars as pl

NAME = "robust"


def register(*functions: Callable[..., Any]) -> None:
    """Give frames an accessor whose methods are these functions, each of which takes a frame first."""
    methods = {function.__name__: _bound(function) for function in functions}
    accessor = type("RobustAccessor", (_Accessor,), methods)
    pd.api.extensions.register_dataframe_accessor(NAME)(accessor)
    pl.api.register_dataframe_namespace(NAME)(accessor)
    pl.api.register_lazyframe_namespace(NAME)(accessor)


class _Accessor:
    """robustframe's functions as methods of this frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame


def _bound(function: Callable[..., Any]) -> property:
    # A bound method keeps the function's name, signature and help.
    return property(lambda accessor: function.__get__(accessor._frame), doc=function.__doc__)
