"""Censored data, and the truncation window, as columns."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from jaxmle.modeling.constraints import Angle
from jaxmle.modeling.models import Model
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.keys import ENTRY, EVENT, EXIT, HIGH, X


@dataclasses.dataclass(frozen=True)
class Censored:
    """Stands in place of the observations. Make one with `censored` or `interval_censored`."""

    columns: Mapping[str, Any]


def censored(time: Any, event: Any) -> Censored:
    """Right-censored data: X = time where `event` is true, and X > time where it is false.

    Each may be an array, a list of arrays for a ragged batch, or the name of a column.
    """
    return Censored({X: time, EVENT: event})


def interval_censored(low: Any, high: Any) -> Censored:
    """low < X <= high. A row is exact where the two are equal, and open where one is infinite."""
    return Censored({X: low, HIGH: high})


def observation_columns(x: Any, truncation: Any) -> dict[str, Any]:
    """What was observed, and within which window, as the user gave it."""
    if isinstance(x, list | tuple) and x and isinstance(x[0], Censored):
        if not all(
            isinstance(each, Censored) and each.columns.keys() == x[0].columns.keys() for each in x
        ):
            raise TypeError("The datasets in a list must all be censored in the same way.")
        x = Censored({name: [each.columns[name] for each in x] for name in x[0].columns})
    columns = dict(x.columns) if isinstance(x, Censored) else {X: x}
    if truncation is not None:
        if not isinstance(truncation, list | tuple) or len(truncation) != 2:
            raise TypeError("truncation must be a pair (low, high), with None for an open side.")
        sides = zip((ENTRY, EXIT), truncation, strict=True)
        columns.update({name: side for name, side in sides if side is not None})
    return columns


def check_incomplete(model: Model, names: Collection[str]) -> None:
    """Refuse censoring and truncation where the model cannot give a true maximum under them."""
    if not is_incomplete(names):
        return
    if model.facts.series:
        raise ValueError(f"{model.name} is a series, so write any censoring into its function.")
    if model.facts.irregular:
        raise ValueError(
            f"{model.name} has a kink or a support edge, and its exact maximum is known only "
            "for complete data; it cannot be censored or truncated."
        )
    if model.facts.event_ndim or any(
        isinstance(each, Angle) for each in model.constraints.values()
    ):
        raise ValueError(
            f"Observations of {model.name} have no order, so they cannot be censored or truncated."
        )
    model.require("logcdf", "Censoring or truncation")
