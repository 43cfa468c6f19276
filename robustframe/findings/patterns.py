"""What the flagged cells of one column may have in common. Each kind is given the cells that are left."""

from collections.abc import Iterator

import numpy as np

from robustframe.engine.series.events import describe_factor
from robustframe.findings.finding import Finding
from robustframe.findings.suspects import MIN_ROWS, Suspects
from robustframe.kernels.views import Bools, Ints
from robustframe.text import describe_slip, number

# A value that fewer of the flags share may be a common number by chance, as in a column of small counts.
_REPEATED_SHARE = 1 / 5
# A ratio within this many powers of ten of a factor, about a quarter, is "about" that factor.
_ABOUT = 0.1


def repeated(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """One value in many cells, such as 0 or −999."""
    for cells in _repeats(suspects, left):
        wanted, cell = " to ".join(suspects.wanted_ends(cells)), suspects.strongest(cells)
        text = (
            f"In {suspects.place(cells)}, {suspects.name} is {suspects.found(cell)}, where about {wanted} is "
            f"expected {_basis(suspects, cells)}{suspects.at(', as in ', cell)}."
        )
        yield suspects.finding("repeated", text, cells)


def _repeats(suspects: Suspects, left: Ints) -> Iterator[Ints]:
    """The cells of each value that is frequent among all, or among those that no factor or sign explains.

    A code fits a factor or a sign in a few rows by chance, and it takes those cells too.
    """
    for cells in by_value(suspects, left):
        left = np.setdiff1d(left, cells, assume_unique=True)
        yield cells
    rest = left
    for kind in (factor, sign):
        explained = [cell for finding in kind(suspects, rest) for cell in finding.cells]
        rest = rest[~np.isin(suspects.flags[rest], explained)]
    values, counts = np.unique(suspects.values[rest], return_counts=True)
    for at in np.flatnonzero(counts >= _REPEATED_SHARE * len(rest)):
        cells = left[suspects.values[left] == values[at]]
        if len(cells) >= MIN_ROWS and counts[at] >= min(MIN_ROWS, len(cells) / 2):
            yield cells


def factor(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """One power of ten, as under another unit. The most frequent power takes its cells first."""
    left = left[(suspects.ratios[left] > 0) & np.isfinite(suspects.ratios[left])]
    digits = np.log10(suspects.ratios[left])
    powers, counts = np.unique(np.rint(digits), return_counts=True)
    free = np.rint(digits) != 0
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= MIN_ROWS)]:
        power = powers[at]
        near = np.flatnonzero(free & (np.abs(digits - power) < 1))
        near = near[_fits_without(suspects, left[near], 10.0**power)]
        # Ratios that are spread evenly pass by every power of ten, so most of those around it must fit.
        if len(near) < max(MIN_ROWS, counts[at] / 2) or abs(np.median(digits[near]) - power) > _ABOUT:
            continue
        # Where the range itself spans that power, these cells may merely be the tail of the noise.
        if _digits_spanned(suspects, left[near]) > abs(power):
            continue
        free[near] = False
        cells, size = left[near], number(float(10.0 ** abs(power)))
        times = f"{size} times" if power > 0 else f"1/{size} of"
        text = (
            f"In {suspects.place(cells)}, {suspects.name} is about {times} what is expected "
            f"{_basis(suspects, cells)}, {suspects.example(cells)}."
        )
        yield suspects.finding("factor", text, cells)


def sign(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """The other sign, where the expected range keeps to one side of zero."""
    values = suspects.values[left]
    cells = left[((values < 0) & (suspects.lower[left] >= 0)) | ((values > 0) & (suspects.upper[left] <= 0))]
    cells = cells[_fits_without(suspects, cells, -1.0)]
    if len(cells) >= MIN_ROWS:
        text = (
            f"In {suspects.place(cells)}, {suspects.name} has the opposite sign to what is expected "
            f"{_basis(suspects, cells)}, {suspects.example(cells)}."
        )
        yield suspects.finding("sign", text, cells)


def one_side(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """Above what is expected, or below it."""
    for side, cells in by_side(suspects, left).items():
        if len(cells) >= MIN_ROWS:
            ratio = float(np.median(suspects.ratios[cells]))
            # Among negative values, a factor over 1 lies below what is expected.
            agrees = 1 < ratio < np.inf if side == "above" else 0 < ratio < 1
            usually = f" (typically {describe_factor(ratio)})" if agrees else ""
            text = (
                f"In {suspects.place(cells)}, {suspects.name} is {side} what is expected "
                f"{_basis(suspects, cells)}{usually}, {suspects.example(cells)}."
            )
            yield suspects.finding(side, text, cells)


def single(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """A cell that has nothing in common with enough others."""
    for cell in left.tolist():
        slip = suspects.slip(cell)
        guess = "" if slip in (None, "zero") else f"; {describe_slip(slip)}"
        text = (
            f"In {suspects.row(cell)}, {suspects.name} is {suspects.found(cell)}, where about "
            f"{suspects.wanted(cell)} is expected {suspects.basis()}{guess}."
        )
        yield suspects.finding("cell", text, np.array([cell]))


def usual(suspects: Suspects) -> Finding:
    """The cells whose flags a check took off. It has the least strength, and explains no flag."""
    cells = np.arange(len(suspects.flags))
    text = (
        f"In {suspects.place(cells)}, {suspects.name} is far from what is expected "
        f"{_basis(suspects, cells)}, {suspects.example(cells)}, but is not flagged, since most loads have "
        "rows as far out in the same way."
    )
    return suspects.finding("usual", text, cells)._replace(strength=-np.inf, cells=cells[:0])


def by_value(suspects: Suspects, cells: Ints) -> list[Ints]:
    """Those that hold each frequent value."""
    values, counts = np.unique(suspects.values[cells], return_counts=True)
    frequent = values[counts >= max(MIN_ROWS, _REPEATED_SHARE * len(cells))]
    return [cells[suspects.values[cells] == value] for value in frequent]


def by_side(suspects: Suspects, cells: Ints) -> dict[str, Ints]:
    is_above = suspects.values[cells] > suspects.expected[cells]
    return {"above": cells[is_above], "below": cells[~is_above]}


def _fits_without(suspects: Suspects, cells: Ints, factor: float) -> Bools:
    """Whether each value would be as expected without the factor.

    The range is doubled, since it leaves out a sound value in a hundred, and those have the same cause.
    """
    undone, expected = suspects.values[cells] / factor, suspects.expected[cells]
    lower, upper = (2 * end[cells] - expected for end in (suspects.lower, suspects.upper))
    is_about = np.abs(np.log10(undone / expected)) < _ABOUT
    return np.asarray(is_about | ((undone >= lower) & (undone <= upper)))


def _digits_spanned(suspects: Suspects, cells: Ints) -> float:
    """The powers of ten in a typical range. Its near end may be zero, so its far half counts twice."""
    far_end = np.maximum(np.abs(suspects.lower[cells]), np.abs(suspects.upper[cells]))
    return float(2 * np.median(np.log10(far_end / np.abs(suspects.expected[cells]))))


def _basis(suspects: Suspects, cells: Ints) -> str:
    """A sentence that has named its groups need not say that there are groups."""
    return suspects.basis(within_groups=not suspects.groups(cells))
