"""Generated tables to try an audit on. A Boolean column `planted` marks the rows that were spoiled."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustframe.errors import RobustFrameError

# What happens to a count between the ballot box and the published table.
_ERROR_KINDS = ("zero", "swap", "dropped_digit")
# Municipalities have a median of 15 stations; one in twenty has over 75, and the smallest have a handful.
_MEDIAN_STATIONS = 15
_STATIONS_LOG_SD = 1.0
_MEDIAN_VALID_VOTES = 800
_VALID_VOTES_LOG_SD = 0.5
# Far enough from the unit noise to be seen in a plot, near enough for a weak method to miss some.
_OUTLIER_SHIFT = 10.0
_OUTLIER_SD = 2.0


def election(
    municipalities: int = 150, *, regions: int = 8, share: float = 0.01, seed: int = 0
) -> pd.DataFrame:
    """Polling stations in municipalities of very uneven size, about 25 to a municipality on average.

    Two candidates each have their own support in each municipality, and a station's counts are a multinomial
    draw from it. In a `share` of the stations `votes` was then entered as 0, swapped with `rival_votes`, or
    lost its last digit: `planted` is true there, and `planted_kind` is "zero", "swap" or "dropped_digit".

    >>> list(election().columns)
    ['station', 'municipality', 'region', 'valid_votes', 'votes', 'rival_votes', 'planted', 'planted_kind']
    """
    _check_sizes(share, municipalities=municipalities, regions=regions)
    rng = np.random.default_rng(seed)
    sizes = np.ceil(_MEDIAN_STATIONS * rng.lognormal(0, _STATIONS_LOG_SD, municipalities)).astype(np.int64)
    home = np.repeat(np.arange(municipalities), sizes)
    region = rng.integers(regions, size=municipalities)
    valid = np.ceil(_MEDIAN_VALID_VOTES * rng.lognormal(0, _VALID_VOTES_LOG_SD, len(home))).astype(np.int64)
    # The two ranges are apart, so that a swap always changes the count by more than its noise.
    support = rng.uniform([0.42, 0.15], [0.6, 0.28], (municipalities, 2))[home]
    votes = rng.binomial(valid, support[:, 0])
    rival = rng.binomial(valid - votes, support[:, 1] / (1 - support[:, 0]))

    planted = _choose_rows(rng, len(home), share)
    kind = np.where(planted, rng.choice(_ERROR_KINDS, len(home)), "")
    zero, swap, dropped_digit = (kind == name for name in _ERROR_KINDS)
    return pd.DataFrame(
        {
            "station": _labels("S", np.arange(len(home))),
            "municipality": _labels("M", home),
            "region": _labels("R", region[home]),
            "valid_votes": valid,
            "votes": np.select([zero, swap, dropped_digit], [0, rival, votes // 10], votes),
            "rival_votes": np.where(swap, votes, rival),
            "planted": planted,
            "planted_kind": pd.Series(kind).where(planted),
        }
    )


def contaminated(n: int = 100, k: int = 1, share: float = 0.05, *, seed: int = 0) -> pd.DataFrame:
    """Ponomarev's test sample: `n` rows on a plane, a `share` of them from another distribution.

    The predictors `x1` to `xk` are uniform on (0, 10), and y = 1 + 2·(x1 + … + xk) + noise. The noise is
    N(0, 1), but N(±10, 2²) in the rows where `planted` is true.

    >>> sample = contaminated(80, 2, 0.05)
    >>> list(sample.columns), int(sample["planted"].sum())
    (['x1', 'x2', 'y', 'planted'], 4)
    """
    _check_sizes(share, n=n, k=k)
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (n, k))
    planted = _choose_rows(rng, n, share)
    wild = rng.choice([-1, 1], n) * rng.normal(_OUTLIER_SHIFT, _OUTLIER_SD, n)
    y = 1 + 2 * x.sum(axis=1) + np.where(planted, wild, rng.normal(size=n))
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(k)]).assign(y=y, planted=planted)


def _check_sizes(share: float, **counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise RobustFrameError(f"{name} must be a whole number of at least 1, not {count!r}.")
    if not 0 <= share <= 1:
        raise RobustFrameError(f"share must lie between 0 and 1, not {share!r}. For 5%, pass 0.05.")


def _choose_rows(rng: np.random.Generator, rows: int, share: float) -> NDArray[np.bool_]:
    """A mask that is true in the whole number of rows nearest to `share` of them."""
    return rng.permutation(rows) < round(share * rows)


def _labels(letter: str, numbers: NDArray[np.integer]) -> NDArray[np.str_]:
    """Names such as M007, padded so that they sort as their numbers do."""
    digits = len(str(numbers.max() + 1))
    return np.strings.add(letter, np.strings.zfill((numbers + 1).astype(str), digits))
