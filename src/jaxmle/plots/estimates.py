"""A batch's estimates, with their intervals and statuses."""

from typing import Any

import numpy as np

from jaxmle.inference.intervals import find_ends
from jaxmle.inference.quantities import parameters
from jaxmle.plots.canvas import DATA, choose_entries, literal, new_axes
from jaxmle.report.frames import as_array, label_columns
from jaxmle.report.statuses import count_statuses
from jaxmle.selection import Selection

_COLOURS = {"converged": DATA, "boundary": "#ee7733", "not_identified": "#aa3377"}
_MOST_NAMED, _MOST_BARS = 30, 1500


def draw(
    selection: Selection, ax: Any, params: Any = None, level: float = 0.95, method: str = "wald"
) -> Any:
    """A few datasets keep their order and names. Many are ranked by each estimate."""
    found, places = selection.estimates, choose_entries(selection, params, ax)
    ends = find_ends(selection, parameters(selection.problem), level, method, {})
    figure, axes = new_axes(ax, len(places))
    named = len(found.nobs) <= _MOST_NAMED
    for place, each in zip(places, axes, strict=True):
        values = np.where(found.has_maximum, found.params[:, place], np.nan)
        order = np.arange(len(values)) if named else np.argsort(values)
        values, statuses, rows = values[order], found.status[order], np.arange(len(order))
        finite = np.isfinite(values)
        bars = rows[finite][:: 1 + len(rows) // _MOST_BARS]
        low, high = ends.low[order, place], ends.high[order, place]
        if finite.any():
            _frame_the_bulk(each, values[finite], low[finite], high[finite], named)
        left, right = each.get_xlim()
        each.hlines(
            bars,
            low[bars].clip(left, right),
            high[bars].clip(left, right),
            DATA,
            alpha=0.7 if named else 0.15,
            lw=1,
        )
        for status in np.unique(statuses):
            chosen, colour = statuses == status, _COLOURS.get(status, "grey")
            # An estimate beyond the frame, or none at all, is marked at its side.
            for marker, shown, x in (
                (".", (values >= left) & (values <= right), values),
                ("<", values < left, left),
                (">", values > right, right),
                ("x", np.isnan(values), left),
            ):
                x = np.broadcast_to(x, rows.shape)[chosen & shown]
                each.plot(
                    x,
                    rows[chosen & shown],
                    marker,
                    color=colour,
                    ms=6 if named else 3,
                    clip_on=False,
                    in_layout=False,
                )
            each.plot([], [], "s", color=colour, label=status)
        each.set(xlabel=literal(selection.solution.labels[place]), xlim=(left, right))
        if named:
            keys = map(as_array, label_columns(selection, rows).values())
            names = [literal(", ".join(map(str, key))) for key in zip(*keys, strict=True)]
            each.set_yticks(rows, names or map(str, rows))
            each.invert_yaxis()
        else:
            each.set(ylabel="rank")
    axes[-1].legend(fontsize=8)
    if ax is None:
        title = (
            f"{selection.problem.model.name}, {ends.description}\n{count_statuses(found.status)}"
        )
        figure.suptitle(literal(title))
    return figure


def _frame_the_bulk(
    ax: Any, values: np.ndarray, low: np.ndarray, high: np.ndarray, whole: bool
) -> None:
    numbers = np.r_[values, low, high] if whole else values
    left, right = np.quantile(numbers[np.isfinite(numbers)], [0, 1] if whole else [0.02, 0.98])
    margin = (0.05 if whole else 0.3) * (right - left) or max(abs(left), 1) / 10
    ax.set_xlim(left - margin, right + margin)
