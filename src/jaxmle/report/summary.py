"""The summary of one fit, or of a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmle.modeling.models import Model
from jaxmle.report.statuses import count_statuses
from jaxmle.report.tables import Table
from jaxmle.solution import Estimates

_SHOWN = 5  # datasets at each end of a long batch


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


def summarize_many(model: Model, labels: Sequence[str], fits: Estimates) -> Table:
    shape, count = fits.status.shape, fits.status.size
    shown = range(count) if count <= 2 * _SHOWN else [*range(_SHOWN), *range(count - _SHOWN, count)]
    header = ["dataset", *labels[:6], *["..."] * (len(labels) > 6), "loglik", "nobs", "status"]
    rows: list[Sequence[Any]] = []
    for number in shown:
        at = np.unravel_index(number, shape)
        values = [*fits.params[at][:6], *["..."] * (len(labels) > 6)]
        rows.append(
            [
                ",".join(map(str, at)),
                *values,
                fits.loglik[at],
                f"{fits.nobs[at]:.10g}",
                fits.status[at],
            ]
        )
    if count > 2 * _SHOWN:
        rows.insert(_SHOWN, ["..."] * len(header))
    title = f"{count:,} {model.name} fits: {count_statuses(fits.status) or 'none'}"
    return Table(
        title,
        header,
        rows,
        [f"{fits.nobs.sum():,.15g} observations{_dropped(fits)}", model.facts.note],
    )


def _dropped(fits: Estimates) -> str:
    count = int(fits.dropped.sum())
    return f" ({count:,} missing dropped)" if count else ""
