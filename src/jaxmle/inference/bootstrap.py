"""Percentile intervals from refitted replicates."""

import numpy as np

from jaxmle.inference import replicates
from jaxmle.inference.drawing import seed_words
from jaxmle.inference.quantities import Entry, Quantities
from jaxmle.modeling.constraints import Angle
from jaxmle.modeling.names import require_known
from jaxmle.selection import Selection
from jaxmle.solve.keys import CLUSTER


def choose_resampling(selection: Selection, resample: str | None) -> str:
    clustered = CLUSTER in selection.task.datasets.columns
    if resample is None:
        by_rows = replicates.is_censored(selection) or not replicates.can_simulate(selection)
        resample = "rows" if by_rows or clustered else "parametric"
    require_known([resample], ("parametric", "rows"), "resample")
    if resample == "parametric":
        replicates.check_simulation(selection, "The parametric bootstrap")
    elif selection.problem.model.facts.series:
        raise ValueError(
            "The rows of a series depend on one another, so they cannot be resampled; use "
            "method='profile', or give the model a sampler with model.using(sample=...)."
        )
    return "clusters" if clustered and resample == "rows" else resample


def bootstrap_ends(
    selection: Selection,
    quantities: Quantities,
    shares: np.ndarray,
    resampling: str,
    reps: int,
    seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The percentile at each share, and how many of each dataset's replicates had no maximum."""
    problem, words, parametric = selection.problem, seed_words(seed), resampling == "parametric"
    usable = selection.estimates.has_maximum
    ends = np.full((len(shares), len(usable), len(quantities.rows)), np.nan)
    failed = np.zeros(len(usable), int)
    for chunk in replicates.plan_chunks(selection, usable, reps, parametric):
        columns, values, lost = chunk.columns(selection), [], []
        make = replicates.simulated if parametric else replicates.resampled
        for changed in make(selection, chunk, columns, words):
            found = replicates.refit(selection, chunk, columns, changed).estimates
            each = np.where(
                found.has_maximum[:, None], quantities.values(problem, found.params), np.nan
            )
            values.append(each.reshape(len(chunk.members), -1, len(quantities.rows)))
            lost.append(~found.has_maximum.reshape(len(chunk.members), -1))
        drawn = np.concatenate(values, axis=1)[:, : int(reps)]
        if isinstance(quantities.rule, Entry):
            _unwrap_angles(selection, chunk.members, drawn)
        ends[:, chunk.members] = _percentiles(drawn, shares)
        failed[chunk.members] = np.concatenate(lost, axis=1)[:, : int(reps)].sum(axis=1)
    return ends, failed


def _unwrap_angles(selection: Selection, members: np.ndarray, drawn: np.ndarray) -> None:
    for _, constraint, place, _ in selection.problem.entries:
        if isinstance(constraint, Angle):
            centre = selection.estimates.params[members, None, place]
            drawn[..., place] = centre + (drawn[..., place] - centre + np.pi) % (2 * np.pi) - np.pi


def _percentiles(drawn: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The order statistic of rank share * (count + 1). NaN unless half the values are there."""
    ordered, count = np.sort(drawn, axis=1), (~np.isnan(drawn)).sum(axis=1, keepdims=True)
    found = []
    for share in shares:
        rank = np.clip(np.round(share * (count + 1), 9) - 1, 0, np.maximum(count - 1, 0))
        low, high = (
            np.take_along_axis(ordered, side(rank).astype(int), 1) for side in (np.floor, np.ceil)
        )
        with np.errstate(invalid="ignore"):
            between = np.where(low == high, low, low * (1 - rank % 1) + high * (rank % 1))
        found.append(np.where(2 * count >= drawn.shape[1], between, np.nan)[:, 0])
    return np.array(found)
