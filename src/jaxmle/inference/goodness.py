"""Goodness of fit, with p-values from refitted simulations."""

import numpy as np

from jaxmle.inference import replicates
from jaxmle.inference.drawing import log_ranks, seed_words
from jaxmle.modeling.names import require_known
from jaxmle.selection import Selection
from jaxmle.solve.keys import X
from jaxmle.solve.problem import Problem

TITLES = {"ad": "Anderson-Darling", "ks": "Kolmogorov-Smirnov", "cvm": "Cramér-von Mises"}
_LONG_NAMES = {"anderson_darling": "ad", "kolmogorov_smirnov": "ks", "cramer_von_mises": "cvm"}
# Counts are compared with the uniform at these log odds, which reach far into both tails.
_STEP = 0.25
_LEVELS = 1 / (1 + np.exp(np.arange(-12, 12.1, _STEP)))


def choose_statistic(selection: Selection, statistic: str | None) -> str:
    model = selection.problem.model
    replicates.check_simulation(selection, "Goodness of fit")
    if model.facts.series or model.facts.event_ndim:
        raise ValueError(f"Goodness of fit needs independent numbers, and {model.name} has none.")
    model.require("logcdf", "Goodness of fit")
    statistic = statistic or ("cvm" if model.facts.edges else "ad")
    require_known([statistic], [*TITLES, *_LONG_NAMES], "statistic")
    statistic = _LONG_NAMES.get(statistic, statistic)
    if statistic == "ad" and model.facts.edges:
        raise ValueError(
            f"{model.name} puts its edge on an observation, so the Anderson-Darling statistic is "
            "always infinite; use 'cvm' or 'ks'."
        )
    return statistic


def assess_fit(
    selection: Selection, statistic: str, reps: int, seed: int | None
) -> replicates.Tally:
    problem, words = selection.problem, seed_words(seed)
    tally = replicates.Tally(np.full(len(selection.indices), np.nan), reps)
    for chunk in replicates.plan_chunks(selection, selection.estimates.has_maximum, reps, True):
        columns = chunk.columns(selection)
        others = replicates.conditions(columns)
        params = selection.solution.reached[selection.indices[chunk.members]]
        observed = _measure(problem, statistic, params[:, None], columns[X][:, None], others)
        tally.statistic[chunk.members], values = observed[:, 0], []
        for changed in replicates.simulated(selection, chunk, columns, words):
            refitted = replicates.refit(selection, chunk, columns, changed).reached
            refitted = refitted.reshape(len(chunk.members), -1, problem.size)
            values.append(_measure(problem, statistic, refitted, changed[X], others))
        tally.count(chunk.members, np.concatenate(values, axis=1))
    return tally


def _measure(
    problem: Problem,
    statistic: str,
    params: np.ndarray,
    x: np.ndarray,
    columns: dict[str, np.ndarray],
) -> np.ndarray:
    """The statistic by dataset and replicate. Padding is NaN, and comes last."""
    failed, absent = np.isnan(params).any(axis=2), np.isnan(x)
    count = (~absent[:, :1]).sum(axis=2)
    below, above, *before = log_ranks(problem, params, np.where(absent, x[..., :1], x), columns)
    with np.errstate(all="ignore"):
        if before:
            value = _of_counts(statistic, np.exp(before[0]), np.exp(below), absent, count)
        else:
            value = _of_continuous(statistic, below, above, absent, count)
    return np.where(failed, np.nan, value)


def _of_continuous(
    statistic: str, below: np.ndarray, above: np.ndarray, absent: np.ndarray, count: np.ndarray
) -> np.ndarray:
    def ordered(logs: np.ndarray) -> np.ndarray:
        logs = np.where(absent, np.inf, logs)
        logs.sort(axis=2)
        return logs

    middles = (np.arange(below.shape[2]) + 0.5) / count[..., None]
    if statistic == "ad":
        sums = np.where(absent, 0, ordered(below) + ordered(above)) @ middles.mT
        return -count - 2 * sums[..., 0]
    gaps = np.where(absent, 0, np.exp(ordered(below)) - middles)
    if statistic == "ks":
        return np.abs(gaps).max(axis=2) + 0.5 / count
    return (gaps**2).sum(axis=2) + 1 / (12 * count)


def _of_counts(
    statistic: str, before: np.ndarray, after: np.ndarray, absent: np.ndarray, count: np.ndarray
) -> np.ndarray:
    """Spread each count evenly over its step of the distribution function."""
    before = np.where(absent, 2, np.nan_to_num(before))
    steepness = 1 / np.fmax(after - before, 1e-200)
    shares = [((level - before) * steepness).clip(0, 1).sum(axis=2) for level in _LEVELS]
    gaps = np.stack(shares, axis=2) / count[..., None] - _LEVELS
    if statistic == "ks":
        return np.abs(gaps).max(axis=2)
    weights = np.ones_like(_LEVELS) if statistic == "ad" else _LEVELS * (1 - _LEVELS)
    return count * _STEP * (gaps**2 @ weights)
