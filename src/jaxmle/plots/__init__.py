"""Figures of a fit, with matplotlib."""

from typing import Any

from jaxmle.extras import require
from jaxmle.modeling.names import require_known
from jaxmle.plots import estimates, fitted, likelihood
from jaxmle.plots.canvas import literal, new_axes
from jaxmle.selection import Selection

_PANELS = {"density": fitted.density, "cdf": fitted.cdf, "qq": fitted.qq, "pp": fitted.pp}
_OF_ONE: dict[str, Any] = {
    "return_level": fitted.return_level,
    "likelihood": likelihood.surface,
    "profile": likelihood.profile,
}


def draw(selection: Selection, kind: str | None, ax: Any, options: dict[str, Any]) -> Any:
    require("matplotlib.pyplot", "plots", "Plotting")
    facts = selection.problem.model.facts
    comparable = selection.problem.model.can("logcdf") and not (facts.series or facts.event_ndim)
    if kind is None and selection.shape:
        kind = "estimates"
    elif kind is None:
        lone_axes = ax is not None and not hasattr(ax, "__len__")
        kind = "likelihood" if not comparable else "density" if lone_axes else "diagnostics"
    require_known([kind], ["diagnostics", *_PANELS, *_OF_ONE, "estimates"], "kind of plot")
    if kind == "estimates":
        return estimates.draw(selection, ax, **options)
    if selection.shape:
        raise ValueError(f"A {kind} plot shows one fit; pick it first, as in fits[0].plot().")
    if not selection.estimates.has_maximum[0] and kind != "likelihood":
        raise ValueError(
            f"The fit is {selection.estimates.status[0]}, so there is no curve to draw."
        )
    if kind in _OF_ONE:
        return _OF_ONE[kind](selection, ax, **options)
    if not comparable and (kind != "density" or facts.series or facts.event_ndim):
        raise ValueError(f"A {kind} plot needs independent numbers and a model with a logcdf.")
    sample = fitted.read_sample(selection)
    panels = list(_PANELS.values()) if kind == "diagnostics" else [_PANELS[kind]]
    figure, axes = new_axes(ax, len(panels))
    for panel, each in zip(panels, axes, strict=True):
        panel(sample, each, **options)
    if ax is None:
        figure.suptitle(literal(f"{selection.problem.model.name} fit"))
    return figure
