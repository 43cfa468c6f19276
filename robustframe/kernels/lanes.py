"""Lanes: eight floats that compiled code treats as one number.

Arithmetic, comparisons and `abs` work lane by lane, and a plain number on either side is repeated in
every lane. LLVM maps them to the vector registers that the machine has. numba's own vectoriser cannot
do this job: it gives up on short loops, and it cannot run eight candidate fits side by side.

Singles are lanes in which two float32 take the place of each float, so that one instruction serves two rows.
Where any operand is singles, so is the result. What combines the lanes of a value takes no singles.

The functions here are instructions, which only compiled code can call. `compiler/lanes.py` emits them.
"""

# mypy: disable-error-code="empty-body"

from typing import Any, TypeAlias

WIDTH = 8

Lanes: TypeAlias = Any
Mask: TypeAlias = Any


def splat(value: Lanes | float) -> Lanes:
    """A number in every lane. Lanes pass through unchanged."""


def ramp(start: float) -> Lanes:
    """start, start + 1, ..., start + 7."""


def where(mask: Mask, chosen: Lanes | float, otherwise: Lanes | float) -> Lanes:
    """`chosen` in the lanes that are true, and `otherwise` in the rest."""


def maximum(value: Lanes | float, bound: Lanes | float) -> Lanes:
    """The greater of the two; `bound` where either is NaN."""


def minimum(value: Lanes | float, bound: Lanes | float) -> Lanes:
    """The lesser of the two; `bound` where either is NaN."""


def sqrt(value: Lanes) -> Lanes:
    """The square root of each lane."""


def binary_exponent(value: Lanes) -> Lanes:
    """⌊log₂ x⌋, for positive x."""


def power_of_two(exponent: Lanes) -> Lanes:
    """2ᵏ, for whole k from −1022 to 1023."""


def in_double(value: Lanes) -> Lanes:
    """The sum of the two float32 in each lane of singles. Other lanes pass through unchanged."""


def total(value: Lanes) -> float:
    """The sum of the lanes, added in a fixed order."""


def largest(value: Lanes) -> float:
    """The greatest lane."""


def smallest(value: Lanes) -> float:
    """The least lane."""


def first(value: Lanes) -> float:
    """The first lane, for a value that is the same in all."""


def any_of(mask: Mask) -> bool:
    """Whether any lane is true."""


def first_of(mask: Mask) -> int:
    """The first lane that is true, or the last lane where none is."""
