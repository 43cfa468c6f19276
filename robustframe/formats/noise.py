"""The noise of a table, as a saved fit holds it and as a footer sums it up."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from robustframe.engine.noise.horizons import Horizon, Horizons
from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.pooling import Prior
from robustframe.engine.noise.ratios import Ratios, RatioTail
from robustframe.engine.noise.tails import Tail, Tails
from robustframe.engine.noise.zeros import RARE_SHARE, Zeros
from robustframe.options import SKEWS

# A part of the noise is a list of numbers, or null if the table has no such part.
_Part: TypeAlias = list[float] | None

# The logarithm of about the largest float.
_LOG_RANGE = 700.0

# Version 1 has only the spread, the skew and the prior. These entries turn the other parts off.
_ADDED_SINCE_VERSION_1 = {
    "step": 0.0,
    "zeros": None,
    "tails": [None, None],
    "ratios": [None, None, False, 0.0],
    "sign": 0,
    "stops_at_zero": False,
    "crosses_zero": False,
    "horizons": [None, None],
}


def summarise_noise(noise: Noise) -> dict[str, Any]:
    """The entry `learned` of a footer. It is for people, and is never read back."""
    prior = noise.prior
    return {
        "spread": noise.spread,
        "skew": next(name for name, power in SKEWS.items() if power == noise.skew),
        "prior": prior and {"scale": prior.scale, "dof": prior.dof, "swelling": prior.swelling},
    }


def write_noise(noise: Noise) -> dict[str, Any]:
    prior, zeros, ratios = noise.prior, noise.zeros, noise.ratios
    return {
        "spread": noise.spread,
        "skew": noise.skew,
        "prior": None if prior is None else [prior.scale, prior.dof, prior.swelling],
        "step": noise.step,
        "zeros": None if zeros is None else [zeros.scale, zeros.chance, _or_none(zeros.largest)],
        "tails": [_write_tail(noise.tails.low), _write_tail(noise.tails.high)],
        "ratios": [_write_ratio(ratios.small), _write_ratio(ratios.large), ratios.spares_zeros, ratios.step],
        "sign": noise.sign,
        "stops_at_zero": noise.stops_at_zero,
        "crosses_zero": noise.crosses_zero,
        "horizons": [_write_horizon(noise.horizons.low), _write_horizon(noise.horizons.high)],
    }


def _or_none(limit: float) -> float | None:
    """JSON has no infinity."""
    return None if limit == math.inf else limit


def _write_tail(tail: Tail | None) -> _Part:
    return None if tail is None else [tail.scale, tail.dof]


def _write_ratio(tail: RatioTail | None) -> _Part:
    return None if tail is None else [tail.start, tail.share, tail.length, tail.dof, tail.least_width]


def _write_horizon(horizon: Horizon | None) -> _Part:
    return None if horizon is None else [horizon.start, horizon.p_value, horizon.power]


def read_noise(entries: Mapping[str, Any], version: int) -> Noise:
    """Raises ValueError, TypeError or KeyError if the entries are malformed."""
    if version == 1:
        entries = {**entries, **_ADDED_SINCE_VERSION_1}
    elif version == 2:
        entries = _from_version_2(entries)
    for name in entries.keys() - {"spread", "skew", "prior", *_ADDED_SINCE_VERSION_1}:
        raise ValueError(f"the noise has no part {name!r}")
    spread, skew, step, sign = entries["spread"], entries["skew"], entries["step"], entries["sign"]
    if (
        not 0.0 <= spread <= 1.0
        or skew not in SKEWS.values()
        or not 0.0 <= step < math.inf
        or sign not in (-1, 0, 1)
    ):
        raise ValueError("the spread, skew, step or sign is out of range")
    low_tail, high_tail = entries["tails"]
    small, large, spares_zeros, divisor = entries["ratios"]
    low_horizon, high_horizon = entries["horizons"]
    return Noise(
        spread=spread,
        skew=skew,
        prior=_read_prior(entries["prior"]),
        step=step,
        zeros=_read_zeros(entries["zeros"]),
        tails=Tails(low=_read_tail(low_tail), high=_read_tail(high_tail)),
        ratios=Ratios(
            small=_read_ratio(small),
            large=_read_ratio(large),
            spares_zeros=bool(spares_zeros),
            step=_finite(divisor),
        ),
        sign=sign,
        stops_at_zero=bool(entries["stops_at_zero"]),
        crosses_zero=bool(entries["crosses_zero"]),
        horizons=Horizons(low=_read_horizon(low_horizon), high=_read_horizon(high_horizon)),
    )


def _from_version_2(entries: Mapping[str, Any]) -> dict[str, Any]:
    """Version 2 took noise to cross zero wherever it spared zeros, and had a curve for the chance of a zero.

    That chance was exp(−rate), with log rate = level + slope·log(expected/size). It becomes the chance at
    that size, up to the size at which the curve made zeros rare.
    """
    _, _, spares_zeros, _ = entries["ratios"]
    migrated = {**entries, "crosses_zero": spares_zeros and not entries["stops_at_zero"]}
    if entries["zeros"] is not None:
        size, scale, level, slope = map(_finite, entries["zeros"])
        growth = (math.log(-math.log(RARE_SHARE)) - level) / slope if slope > 0.0 else math.inf
        log_largest = math.log(_positive(size)) + growth
        largest = math.exp(max(log_largest, -_LOG_RANGE)) if log_largest < _LOG_RANGE else None
        migrated["zeros"] = [scale, max(math.exp(-math.exp(level)), RARE_SHARE), largest]
    return migrated


def _read_prior(part: _Part) -> Prior | None:
    if part is None:
        return None
    scale, dof, swelling = map(_positive, [*part, 1.0] if len(part) == 2 else part)  # Version 1 has two.
    return Prior(scale=scale, dof=dof, swelling=swelling)


def _read_zeros(part: list[Any] | None) -> Zeros | None:
    if part is None:
        return None
    scale, chance, largest = part
    if not 0.0 <= chance <= 1.0:
        raise ValueError("the chance of a zero is out of range")
    return Zeros(_positive(scale), float(chance), math.inf if largest is None else _positive(largest))


def _read_tail(part: _Part) -> Tail | None:
    if part is None:
        return None
    scale, dof = map(_positive, part)
    return Tail(scale=scale, dof=dof)


def _read_ratio(part: _Part) -> RatioTail | None:
    if part is None:
        return None
    share, length, dof, least_width = map(_positive, part[1:])
    return RatioTail(start=_finite(part[0]), share=share, length=length, dof=dof, least_width=least_width)


def _read_horizon(part: _Part) -> Horizon | None:
    if part is None:
        return None
    start, p_value, power = map(_positive, part)
    return Horizon(start=start, p_value=p_value, power=power)


def _finite(number: float, above: float = -math.inf) -> float:
    """A NaN would let every row pass."""
    if not above < number < math.inf:
        raise ValueError(f"the noise holds {number}, which is out of range")
    return float(number)


def _positive(number: float) -> float:
    return _finite(number, above=0.0)
