"""Words for a model that plainly does not suit its table: what was seen, and the call that suits."""

import math

from robustframe.columns.formula.names import spelt
from robustframe.engine.noise.model import Misfit
from robustframe.pipeline.plan import Plan
from robustframe.text import rounded


def advice(plan: Plan) -> str | None:
    """The text of the ModelWarning, if there is cause for one."""
    misfit, y = plan.learned.noise.misfit, plan.terms.label
    # A check of loads knows a second population from the earlier ones, and takes it for usual.
    if misfit is None or (plan.judged is not None and misfit.kind == "two_populations"):
        return None
    if misfit.kind == "curved":
        seen = f"The relation of {y} to its predictors is curved, so errors may hide."
        return f"{seen} {_straighter(plan, misfit)}"
    if misfit.kind == "two_populations":
        return (
            f"{y} falls into two populations, the smaller with about {misfit.amount:.0%} of the rows. "
            "The smaller one may be wrong, as under a code or another unit, so check its rows first. "
            "If both are sound, it is flagged as a whole or widens the range. "
            f"Then add the column that tells them apart: {_by(plan)}."
        )
    if not plan.terms.is_plain:  # Ten times a logarithm is no tenfold error.
        return None
    reach = f"{rounded(misfit.amount, 2)} times too large" if math.isfinite(misfit.amount) else "far larger"
    return (
        f"{y} varies so widely about what is expected that a tenfold error would pass: "
        f"a typical row is flagged only once it is {reach}. "
        f"Add a predictor that tells its size, or compare within groups: {_by(plan)}."
    )


def _by(plan: Plan) -> str:
    return f"by=[{''.join(f'{name!r}, ' for name in plan.options.by)}COLUMN]"


def _straighter(plan: Plan, misfit: Misfit) -> str:
    terms = plan.terms
    if terms.role == "y":
        return "Try log() or bs() around the predictors of the formula."
    # Without a formula, each column of x is one predictor.
    right = [spelt(name) for name in plan.options.x]
    if misfit.log_y or misfit.log_x:
        right = [f"log({name})" if j in misfit.log_x else name for j, name in enumerate(right)]
    else:
        numeric = [name not in terms.levels for name in plan.options.x]
        right = [f"bs({name}, df=5)" if bent else name for name, bent in zip(right, numeric, strict=True)]
    left = f"log({spelt(plan.options.y)})" if misfit.log_y else spelt(plan.options.y)
    formula = f"{left} ~ {' + '.join(right)}"
    return (
        f"In place of y and x, give the formula {formula!r}: it misses by about {1 - misfit.amount:.0%} less."
    )
