"""The log-likelihood around its maximum."""

import statistics
from typing import Any

import numpy as np

from jaxmle.inference.profile import profile_ends
from jaxmle.inference.quantities import from_link, link_slope, parameters, to_link
from jaxmle.inference.refits import loglik_at
from jaxmle.plots.canvas import DATA, MODEL, choose_entries, literal, new_axes
from jaxmle.selection import Selection


def surface(selection: Selection, ax: Any, params: Any = None) -> Any:
    """A curve in one parameter or contours in two, with any path. The rest stay as fitted."""
    places, labels = choose_entries(selection, params, None, 2), selection.solution.labels
    found, size = selection.estimates, selection.problem.size
    centre = np.where(
        found.has_maximum[:, None], selection.take(selection.solution.reached), found.params
    )[0]
    if len(places) > 2 or np.isnan(centre).any():
        raise ValueError("A likelihood plot takes one or two parameters of a fit with estimates.")
    paths = selection.solution.paths
    path = centre[None] if paths is None else selection.take(paths)[0, : found.steps[0] + 1]
    spans = [
        _span(selection, centre, place, path[:, place], 120 // len(places)) for place in places
    ]
    grids = np.meshgrid(*spans)
    points = np.tile(centre, (grids[0].size, 1))
    points[:, places] = np.stack([grid.ravel() for grid in grids], axis=1)
    heights = loglik_at(selection, points).reshape(grids[0].shape)

    figure, (ax,) = new_axes(ax, 1)
    if len(places) == 1:
        ax.plot(spans[0], heights, color=DATA)
        walk, top = (path[:, places[0]], path[:, min(size, path.shape[1] - 1)]), found.loglik[0]
    else:
        drop = np.nan_to_num(found.loglik[0] - heights, nan=1e300, posinf=1e300)
        lines = ax.contour(*grids, drop, [0.5, 1, 2, 4, 8, 16, 32, 64], colors=DATA, linewidths=0.8)
        ax.clabel(lines, fmt="-%g", fontsize=8)
        walk, top = tuple(path[:, places].T), centre[places[1]]
    if paths is not None:
        ax.plot(*walk, ".-", color=MODEL, lw=1, label="optimizer's path")
    ax.plot(centre[places[0]], top, "k+", ms=10, label="estimate")
    for span, set_scale in zip(spans, (ax.set_xscale, ax.set_yscale), strict=False):
        set_scale("log" if 0 < 30 * span[0] < span[-1] else "linear")
    names = [*(literal(labels[place]) for place in places), "log-likelihood"]
    ax.set(
        xlabel=names[0],
        ylabel=names[1],
        title=literal(f"{selection.problem.model.name} log-likelihood"),
    )
    ax.legend(frameon=False)
    return figure


def _span(
    selection: Selection, centre: np.ndarray, place: int, path: np.ndarray, count: int
) -> np.ndarray:
    """Four standard errors each way along the link, and the whole path."""
    limits = selection.problem.limits[:, place]
    with np.errstate(all="ignore"):
        link, walked = to_link(centre[place], *limits), to_link(path, *limits)
        reach = 4 * selection.estimates.stderr[0, place] * link_slope(centre[place], *limits)
        reach = reach if 0 < reach < np.inf else 1
        ends = np.array(
            [
                min(link - reach, walked.min() - reach / 8),
                max(link + reach, walked.max() + reach / 8),
            ]
        )
        return from_link(np.linspace(ends[0], ends[1], count), *limits)


def profile(selection: Selection, ax: Any, params: Any = None, level: float = 0.95) -> Any:
    places, every = choose_entries(selection, params, ax), parameters(selection.problem)
    cutoff = statistics.NormalDist().inv_cdf(0.5 + level / 2)
    reaches = 1.4 * cutoff * np.linspace(-1, 1, 30)
    values = profile_ends(selection, every._replace(rows=every.rows[places]), reaches)[:, 0]
    figure, axes = new_axes(ax, len(places))
    for place, column, each in zip(places, values.T, axes, strict=True):
        inside = (column > every.rows[place, 0]) & (column < every.rows[place, 1])
        each.plot(column[inside], -(reaches[inside] ** 2) / 2, color=DATA)
        each.axhline(-(cutoff**2) / 2, color=MODEL, ls="--", lw=1, label=f"{100 * level:g}%")
        each.set(xlabel=literal(selection.solution.labels[place]), ylabel="profile log-likelihood")
    axes[0].legend(frameon=False)
    return figure
