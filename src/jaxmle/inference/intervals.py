"""Confidence intervals by any method, for any quantities."""

import numbers
import statistics
from typing import NamedTuple, TypedDict

import numpy as np

from jaxmle.batch.meter import metered
from jaxmle.inference.bootstrap import bootstrap_ends, choose_resampling
from jaxmle.inference.profile import profile_ends
from jaxmle.inference.quantities import Entry, Quantities
from jaxmle.inference.wald import wald_ends
from jaxmle.inputs.options import require_count
from jaxmle.modeling.names import require_known
from jaxmle.selection import Selection
from jaxmle.solve.records import request_packing


class IntervalOptions(TypedDict, total=False):
    """The keyword options of `confint`, which `Fit.confint` describes."""

    side: str
    reps: int
    seed: int | None
    resample: str | None


class Ends(NamedTuple):
    """`low` and `high` are by dataset and quantity. `failed` counts a bootstrap's lost fits."""

    low: np.ndarray
    high: np.ndarray
    failed: np.ndarray
    description: str


def find_ends(
    selection: Selection,
    quantities: Quantities,
    level: float,
    method: str,
    options: IntervalOptions,
) -> Ends:
    require_known(options, IntervalOptions.__annotations__, "option")
    require_known([method], ("wald", "profile", "bootstrap"), "method")
    side = options.get("side", "both")
    require_known([side], ("both", "lower", "upper"), "side")
    least = 0 if side == "both" else 0.5
    if not isinstance(level, numbers.Real) or not least < level < 1:
        raise ValueError(
            f"The level must lie between {least} and 1, as 0.95 does, but got {level!r}."
        )
    if method != "bootstrap" and not quantities.smooth:
        raise ValueError("A quantile of counts moves in jumps; use method='bootstrap'.")
    wanted = np.array([side != "upper", side != "lower"])
    tail = (1 - level) / wanted.sum()
    shares = np.array([tail, 1 - tail])[wanted]
    reaches = np.array([1, -1])[wanted] * statistics.NormalDist().inv_cdf(tail)

    found = selection.estimates
    failed, title = np.zeros(len(found.outcome), int), {"wald": "Wald"}.get(method, method)
    if method == "bootstrap":
        resampling, reps = (
            choose_resampling(selection, options.get("resample")),
            options.get("reps", 999),
        )
        require_count(reps, "reps", 1)
        with metered("Bootstrapping", len(failed) * reps):
            sought, failed = bootstrap_ends(
                selection, quantities, shares, resampling, reps, options.get("seed", 0)
            )
        title = f"bootstrap ({resampling}, {reps:,} replicates, {failed.sum():,} failed)"
    else:
        with metered("Profiling"):
            sought = (wald_ends if method == "wald" else profile_ends)(
                selection, quantities, reaches
            )

    limits = _limits(selection, quantities)
    ends = np.array(limits)
    ends[wanted] = np.clip(sought, *limits)
    if isinstance(quantities.rule, Entry):
        if method == "profile":  # the likelihood is level over an undetermined parameter's range
            ends = np.where(np.isnan(found.params), limits, ends)
        ends = np.where(selection.task.held, found.params, ends)
    ends[:, ~found.has_maximum] = np.nan
    kind = "intervals" if side == "both" else f"{side} bounds"
    return Ends(ends[0], ends[1], failed, f"{100 * level:g}% {title} {kind}")


def _limits(selection: Selection, quantities: Quantities) -> np.ndarray:
    """The range of each quantity in each dataset, within the user's bounds."""
    shape = (2, len(selection.indices), len(quantities.rows))
    limits = np.broadcast_to(np.array(quantities.limits)[:, None], shape)
    if not (selection.problem.bounded and isinstance(quantities.rule, Entry)):
        return limits
    bounds = selection.take(
        request_packing(selection.problem).unpack(selection.task.requests).bounds
    )
    return np.where(np.isnan(bounds.swapaxes(0, 1)), limits, bounds.swapaxes(0, 1))
