"""The summary of one fit, or of a batch."""

from collections.abc import Sequence

import numpy as np

from jaxmle.modeling.models import Model
from jaxmle.report.statuses import count_statuses
from jaxmle.report.tables import Table
from jaxmle.solution import Estimates


def summarize_one(
    model: Model, labels: Sequence[str], held: np.ndarray, fit: Estimates, message: str
) -> Table:
    rows = [
        (label, value, "fixed" if is_held else "at boundary" if edge else error)
        for label, value, error, is_held, edge in zip(
            labels, fit.params, fit.stderr, held, fit.at_boundary, strict=True
        )
    ]
    figures = (
        f"{fit.nobs:,.10g} observations{_dropped(fit)}, log-likelihood {fit.loglik:.8g}, "
        f"AIC {fit.aic:.8g}, BIC {fit.bic:.8g}"
    )
    title = f"{model.name} fit: {fit.status} after {fit.steps} step{'s' * int(fit.steps != 1)}"
    notes = [figures, "" if fit.status == "converged" else message, model.facts.note]
    return Table(title, ["parameter", "estimate", "stderr"], rows, notes)


def describe_many(model: Model, fits: Estimates, keyless: int) -> tuple[str, list[str]]:
    """The title and notes of a batch."""
    title = f"{len(fits.nobs):,} {model.name} fits: {count_statuses(fits.status) or 'none'}"
    keys = f", and {keyless:,} rows with no key" if keyless else ""
    return title, [f"{fits.nobs.sum():,.15g} observations{_dropped(fits)}{keys}", model.facts.note]


def _dropped(fits: Estimates) -> str:
    count = int(fits.dropped.sum())
    return f" ({count:,} missing dropped)" if count else ""
