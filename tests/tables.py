"""Seeded tables whose truth is known, for the tests and the benchmarks.

Each has the columns `group`, `x1`..., `y`, the true `mean` and `sd` of each row, and `planted`.
"""

import numpy as np
import pandas as pd

SKEWED_VARIATION = 0.35
_LOG_SD = np.sqrt(np.log1p(SKEWED_VARIATION**2))
_GAMMA_SHAPE = SKEWED_VARIATION**-2

# The standard deviation of each kind of noise, given means of 15 to 300.
NOISE_SD = {
    "constant": lambda mean: np.full_like(mean, 2.0),
    "count": lambda mean: 0.3 * np.sqrt(mean),
    "proportional": lambda mean: 0.04 * mean,
    "lognormal": lambda mean: SKEWED_VARIATION * mean,
    "gamma": lambda mean: SKEWED_VARIATION * mean,
}
PLACEMENTS = ("far cluster", "near cluster", "scattered", "rival plane")


def predictors(table):
    return [name for name in table.columns if name.startswith("x")]


def sound(groups, rows, k=1, *, noise="constant", tenfold=False, seed=0):
    """Groups of `rows` rows, each on its own plane. With `tenfold`, their noise differs by up to that."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(groups), rows)
    x = rng.uniform(1, 20, (len(group), k))
    mean = 10 + (x * rng.uniform(5, 15, (groups, k))[group]).mean(axis=1)
    sd = NOISE_SD[noise](mean)
    if tenfold:
        sd *= 10 ** rng.uniform(-0.5, 0.5, groups)[group]
    if noise == "lognormal":
        y = mean * rng.lognormal(-(_LOG_SD**2) / 2, _LOG_SD, len(mean))
    elif noise == "gamma":
        y = rng.gamma(_GAMMA_SHAPE, mean / _GAMMA_SHAPE)
    else:
        y = rng.normal(mean, sd)
    columns = {f"x{j + 1}": x[:, j] for j in range(k)}
    return pd.DataFrame({"group": group, **columns, "y": y, "mean": mean, "sd": sd, "planted": False})


def first_rows(table, count):
    """A mask of the first `count` rows of each group. Rows are drawn alike, so these are as good as any."""
    return (table.groupby("group").cumcount() < count).to_numpy()


def with_errors(table, per_group=1, *, sigmas=8, seed=0):
    """The table with some rows of each group put `sigmas` standard deviations above or below their mean."""
    planted = first_rows(table, per_group)
    shift = np.random.default_rng(seed).choice([-sigmas, sigmas], len(table)) * table["sd"]
    return table.assign(y=table["y"].mask(planted, table["mean"] + shift), planted=planted)


def with_shifts(table, per_group, *, sigmas=8, signs=(-1, 1), seed=0):
    """As `with_errors`, but the rows keep their own noise, and may all be moved to one side."""
    planted = first_rows(table, per_group)
    shift = sigmas * np.random.default_rng([seed, 1]).choice(signs, len(table)) * table["sd"]
    return table.assign(y=table["y"] + shift * planted, planted=planted)


def with_student_noise(table, dof, *, seed=0):
    """The table with noise of Student's t in the place of its own."""
    noise = np.random.default_rng([seed, 1]).standard_t(dof, len(table))
    return table.assign(y=table["mean"] + table["sd"] * noise)


def with_noisy_groups(table, *, every=50, factor=20):
    """The table with the noise of one group in `every` multiplied, and a column `noisy` that marks them."""
    noisy = table["group"] % every == 0
    stretch = np.where(noisy, factor, 1)
    y = table["mean"] + stretch * (table["y"] - table["mean"])
    return table.assign(y=y, sd=stretch * table["sd"], noisy=noisy)


def with_bad_leverage(table, per_group, placement, *, seed=0):
    """The table with some rows of each group moved out in x and off the plane: what traps a search."""
    rng = np.random.default_rng([seed, 1])
    planted, names = first_rows(table, per_group), predictors(table)
    rows = table[planted]
    x, jitter = rows[names].to_numpy(copy=True), rng.normal(size=(len(rows), len(names)))
    y = rng.normal(0, rows["sd"])
    match placement:
        case "far cluster":
            x = 100 + jitter
        case "near cluster":
            x, y = 25 + jitter, y + 150
        case "scattered":
            x, y = 10 + 40 * jitter, 100 + 50 * y
        case "rival plane":
            x[:, 0] += 20
            y += 300 - 8 * x[:, 0]
        case _:
            raise ValueError(f"placement must be one of {PLACEMENTS}")
    moved = table.assign(planted=planted)
    moved.loc[planted, [*names, "y"]] = np.column_stack([x, y])
    return moved


def line(rows=60, wrong=(7, 31), *, seed=0):
    """One group on y = 3 + 2x, x = 0, 1, ..., with the rows in `wrong` 15 too high.

    The noise is uniform on ±1, so no other row is ever near a flag and a test can name the flags exactly.
    """
    x = np.arange(rows, dtype=float)
    planted = np.isin(np.arange(rows), wrong)
    y = 3 + 2 * x + np.random.default_rng(seed).uniform(-1, 1, rows) + 15 * planted
    return pd.DataFrame({"x": x, "y": y, "planted": planted})


def stacked(**groups):
    """One table of the given tables, each under its name in the column `group`."""
    parts = [pd.DataFrame(table).assign(group=name) for name, table in groups.items()]
    return pd.concat(parts, ignore_index=True)


def shuffled(table, seed=0):
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)
