"""The data beside the fitted distribution."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxmle.families.normal import Normal
from jaxmle.inference.drawing import log_ranks
from jaxmle.inference.intervals import find_ends
from jaxmle.inference.quantities import quantiles
from jaxmle.inference.refits import require_unchanged
from jaxmle.inference.replicates import complete_rows
from jaxmle.inference.wald import estimate
from jaxmle.modeling.models import Model
from jaxmle.plots.canvas import DATA, MODEL, literal, new_axes
from jaxmle.selection import Selection
from jaxmle.solve.keys import CLUSTER, ENTRY, EVENT, EXIT, HIGH, WEIGHTS, X

_MOST_POINTS = 2000


class Sample(NamedTuple):
    """The product-limit estimate, and the distribution that it should follow.

    Attributes:
        x, cdf: The distinct exact observations, and the estimate at each.
        below, mass: The model's probability below the truncation window, and within it.
    """

    x: np.ndarray
    cdf: np.ndarray
    label: str
    estimator: str
    model: Model
    params: dict[str, Any]
    below: float = 0.0
    mass: float = 1.0

    def call(self, method: str) -> Callable[[Any], Any]:
        return functools.partial(getattr(self.model, method), **self.params)

    def model_cdf(self, x: np.ndarray) -> np.ndarray:
        return (np.exp(self.call("logcdf")(x)) - self.below) / self.mass

    @property
    def steps(self) -> np.ndarray:
        return np.diff(self.cdf, prepend=0)

    @property
    def thinned(self) -> np.ndarray:
        return np.unique(np.linspace(0, len(self.x) - 1, _MOST_POINTS).round().astype(int))


def read_sample(selection: Selection) -> Sample:
    require_unchanged(selection)
    datasets, model = selection.task.datasets, selection.problem.model
    columns = {name: datasets.take(name, selection.indices) for name in datasets.columns}
    used = complete_rows(columns) & (columns.get(WEIGHTS, 1) > 0)
    columns = {name: column[used] for name, column in columns.items()}
    x = columns.pop(X)
    weights, entry = (
        columns.get(name, np.full_like(x, v)) for name, v in ((WEIGHTS, 1), (ENTRY, -np.inf))
    )
    high = columns.pop(HIGH, np.where(columns.get(EVENT, 1) == 1, x, np.inf))
    exact, exit_ = high == x, columns.get(EXIT, np.full(1, np.inf))
    estimator = "data" if exact.all() and ENTRY not in columns else "Kaplan-Meier"
    alike = set(columns) <= {WEIGHTS, CLUSTER, EVENT, ENTRY, EXIT} and (exit_ == exit_[0]).all()
    if not (alike and (exact | (high == np.inf)).all()):
        model.require("logcdf", "A plot of rows that differ in distribution")
        scores = _quantile_residuals(selection, x, high, columns)
        estimate = _product_limit(scores, high < np.inf, weights, np.full_like(x, -np.inf))
        return Sample(*estimate, "quantile residual", "residuals", Normal, {"mu": 0, "sigma": 1})
    params = dict(selection.by_name(selection.take(selection.solution.reached)[0]))
    sample = Sample(*_product_limit(x, exact, weights, entry), "x", estimator, model, params)
    if ENTRY not in columns and EXIT not in columns:
        return sample
    low, top = sample.model_cdf(np.array([entry.min(), exit_[0]]))
    return sample._replace(below=low, mass=top - low)


def _quantile_residuals(
    selection: Selection, x: np.ndarray, high: np.ndarray, columns: dict[str, np.ndarray]
) -> np.ndarray:
    """Standard normal if the model is right. A count or an interval is spread at random."""
    params = selection.take(selection.solution.reached)[:, None].repeat(2, axis=1)
    ends = np.stack([x, np.where(high < np.inf, high, x)])
    ends = ends.clip(columns.get(ENTRY, -np.inf), columns.get(EXIT, np.inf))
    others = {name: column[None] for name, column in columns.items()}
    below, _, *before = log_ranks(selection.problem, params, ends[None], others)
    first, last = np.exp(np.nan_to_num(below[0], nan=-np.inf))
    if before:
        first = np.where(high == x, np.exp(np.nan_to_num(before[0][0, 0], nan=-np.inf)), first)
    ranks = first + np.random.default_rng(0).random(len(x)) * (last - first)
    return Normal.quantile(ranks.clip(1e-15, 1 - 1e-15), mu=0, sigma=1)


def _product_limit(
    x: np.ndarray, exact: np.ndarray, weights: np.ndarray, entry: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not exact.any():
        raise ValueError("Every row is censored, so there is no observation to draw.")
    values, places = np.unique(x[exact], return_inverse=True)

    def weight_below(ends: np.ndarray) -> np.ndarray:
        order = np.argsort(ends)
        return np.r_[0, weights[order].cumsum()][np.searchsorted(ends[order], values)]

    hazard = np.bincount(places, weights[exact]) / (weight_below(entry) - weight_below(x))
    return values, 1 - np.cumprod(1 - hazard)


def density(sample: Sample, ax: Any, bins: int | None = None) -> None:
    support, x = sample.model.facts.support, sample.x
    bins = bins or int(np.clip(2 * len(x) ** 0.5, 6, 60))
    if support.discrete and np.ptp(x) <= 100:
        grid = np.arange(x[0], x[-1] + 1)
        ax.bar(x, sample.steps, color=DATA, alpha=0.5, label=sample.estimator)
    else:
        grid = np.linspace(x[0], x[-1], 400)
        grid = np.unique(grid.round()) if support.discrete else grid
        grid = grid[grid != 0] if support.atom else grid
        heights, edges = np.histogram(x, bins, weights=sample.steps)
        ax.stairs(
            heights / np.diff(edges),
            edges,
            fill=True,
            color=DATA,
            alpha=0.5,
            label=sample.estimator,
        )
    style = "o" if support.discrete and len(grid) <= 101 else "-"
    ax.plot(
        grid,
        np.exp(sample.call("logpdf")(grid)) / sample.mass,
        style,
        color=MODEL,
        ms=4,
        label="fit",
    )
    ax.set(xlabel=sample.label, ylabel="mass" if support.discrete else "density")
    ax.legend(frameon=False)


def cdf(sample: Sample, ax: Any) -> None:
    x, shown = sample.x, sample.thinned
    ax.step(
        np.r_[x[0], x[shown]],
        np.r_[0, sample.cdf[shown]],
        where="post",
        color=DATA,
        label=sample.estimator,
    )
    grid = np.linspace(x[0], x[-1], 400)
    ax.plot(grid, sample.model_cdf(grid), color=MODEL, label="fit")
    ax.set(xlabel=sample.label, ylabel="cumulative probability")
    ax.legend(frameon=False)


def qq(sample: Sample, ax: Any) -> None:
    middles = (sample.cdf - sample.steps / 2)[sample.thinned]
    expected = sample.call("quantile")(sample.below + sample.mass * middles)
    _against_diagonal(ax, expected, sample.x[sample.thinned], "quantile")


def pp(sample: Sample, ax: Any) -> None:
    heights = sample.cdf - sample.steps / 2 * (not sample.model.facts.support.discrete)
    _against_diagonal(
        ax, sample.model_cdf(sample.x[sample.thinned]), heights[sample.thinned], "probability"
    )


def _against_diagonal(ax: Any, expected: np.ndarray, observed: np.ndarray, what: str) -> None:
    ax.plot(expected, observed, ".", color=DATA)
    ax.axline((observed[0], observed[0]), slope=1, color=MODEL)
    ax.set(xlabel=f"fitted {what}", ylabel=f"observed {what}")


def return_level(
    selection: Selection, ax: Any, at: Any = None, level: float = 0.95, method: str | None = None
) -> Any:
    """By default the band is by profile, since Wald's is too low at long periods."""
    periods = np.geomspace(1.1, 1000, 25)
    levels = quantiles(selection.task, 1 - 1 / periods, at)
    smooth = levels.smooth and not selection.problem.model.facts.irregular
    ends = find_ends(selection, levels, level, method or ("profile" if smooth else "bootstrap"), {})
    figure, (ax,) = new_axes(ax, 1)
    ax.fill_between(
        periods, ends.low[0], ends.high[0], color=MODEL, alpha=0.15, label=ends.description
    )
    ax.plot(periods, estimate(selection, levels)[0][0], color=MODEL, label="fit")
    sample = read_sample(selection)
    if sample.label == "x" and sample.mass == 1:
        shown = sample.thinned
        ax.plot(
            1 / (1 - sample.cdf + sample.steps / 2)[shown],
            sample.x[shown],
            ".",
            color=DATA,
            label="data",
        )
    title = literal(f"{selection.problem.model.name} return levels")
    ax.set(xscale="log", xlabel="return period", ylabel="return level", title=title)
    ax.legend(frameon=False)
    return figure
