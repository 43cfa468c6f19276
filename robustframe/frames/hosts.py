"""Which adapter serves a frame."""

from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.frames.arrow import ArrowHost
from robustframe.frames.host import EagerHost, Host
from robustframe.frames.pandas import PandasHost
from robustframe.frames.polars import PolarsHost

EAGER_HOSTS: dict[type, EagerHost] = {
    pd.DataFrame: PandasHost(),
    pl.DataFrame: PolarsHost(),
    pa.Table: ArrowHost(),
}


def host_of(frame: Any) -> Host:
    return eager_host_of(frame)


def eager_host_of(frame: Any) -> EagerHost:
    for kind, host in EAGER_HOSTS.items():
        if isinstance(frame, kind):
            return host
    raise RobustFrameError(
        f"This takes a pandas or polars DataFrame or a pyarrow Table, not a {type(frame).__name__}."
    )
