"""What all figures share."""

import math
from typing import Any

import numpy as np

from jaxmle.modeling.names import require_known
from jaxmle.selection import Selection

DATA, MODEL = "#4477aa", "#cc3311"
_MOST_PANELS = 9


def new_axes(ax: Any, count: int) -> tuple[Any, list[Any]]:
    """The figure and `count` axes: the caller's, or new ones."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise ValueError(f"This plot has {count} panels, but ax holds {len(axes)}.")
        return axes[0].figure, axes
    from matplotlib import pyplot

    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    figure = pyplot.figure(figsize=(1.5 + 3.7 * columns, 1 + 2.9 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def literal(text: Any) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def choose_entries(
    selection: Selection, params: Any, ax: Any, most: int = _MOST_PANELS
) -> list[int]:
    """The positions in `params` that were asked for. By default the first free ones that fit."""
    labels = selection.solution.labels
    if params is None:
        free = np.flatnonzero(~selection.task.held).tolist()
        return free[: most if ax is None else np.size(ax)] or [0]
    names = [params] if isinstance(params, str) else list(params)
    require_known(names, labels, "parameter")
    return [labels.index(name) for name in names]
