"""Rank models of the same data by an information criterion."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxmle.inference.nesting import require_same_rows
from jaxmle.modeling.names import require_known
from jaxmle.report.frames import Columns
from jaxmle.report.results import Result
from jaxmle.report.tables import Table
from jaxmle.result import Fit, selections_of
from jaxmle.selection import Selection


class Comparison(Result):
    """The models of each dataset. Arrays have the batch's axes, and then one of models.

    Attributes:
        names: Of the models, in the order given.
        aic, bic: NaN where a fit failed.
        delta: The criterion less the best model's.
        weights: Akaike weights. A fit that failed has 0.
        best, best_index: The winner's name and place, or "" and -1 if every fit failed.
    """

    def __init__(self, names: list[str], selections: list[Selection], criterion: str) -> None:
        self.names, self._selection, self._criterion = tuple(names), selections[0], criterion

        def gather(field: str) -> np.ndarray:
            return np.stack([getattr(each.estimates, field) for each in selections], axis=1)

        valid = gather("has_maximum")
        figures = {name: np.where(valid, gather(name), np.nan) for name in ("loglik", "aic", "bic")}
        scores = np.where(valid, figures[criterion], np.inf)
        winner = np.where(valid.any(axis=1), scores.argmin(axis=1), -1)
        with np.errstate(invalid="ignore"):
            delta = figures[criterion] - scores.min(axis=1, keepdims=True)
            odds = np.where(valid, np.exp(-delta / 2), 0)
            weights = odds / odds.sum(axis=1, keepdims=True)
        best = winner[:, None] == np.arange(len(names))
        self._values = figures | {
            "delta": delta,
            "weight": weights,
            "best": best,
            "status": gather("status"),
        }
        arrange = self._selection.arrange
        self.aic, self.bic, self.delta, self.weights = map(
            arrange, (figures["aic"], figures["bic"], delta, weights)
        )
        self.best_index, named = arrange(winner), arrange(np.array([*names, ""])[winner])
        self.best: Any = named if self._selection.shape else str(named)

    def _inner(self) -> tuple[Columns, tuple[int, ...]]:
        return {"model": np.array(self.names)}, (len(self.names),)

    def _columns(self) -> Columns:
        return self._values

    def _table(self) -> Table:
        wins = zip(self.names, self._values["best"].sum(axis=0), strict=True)
        winners = ", ".join(f"{name} ({count:,})" for name, count in wins if count)
        best = (winners if self._selection.shape else self.best) or "none"
        return self._tabulate(f"Best by {self._criterion.upper()}: {best}")


def compare(fits: Iterable[Fit] | Mapping[str, Fit], criterion: str = "aic") -> Comparison:
    """Compare fits to the same rows by "aic" or "bic". A dict gives them names of your own."""
    require_known([criterion], ("aic", "bic"), "criterion")
    if isinstance(fits, Fit) or not (
        each := list(fits.values() if isinstance(fits, Mapping) else fits)
    ):
        raise ValueError("compare takes a list of fits, one for each model.")
    selections = selections_of(each)
    require_same_rows(selections)
    names = list(map(str, fits)) if isinstance(fits, Mapping) else [fit.model.name for fit in each]
    numbered = [
        f"{name} {place + 1}" if names.count(name) > 1 else name for place, name in enumerate(names)
    ]
    return Comparison(numbered, selections, criterion)
