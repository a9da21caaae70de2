"""The public statuses, and a sentence with cause and remedy for each way that a fit can end."""

from collections.abc import Sequence

import numpy as np

from jaxmle.batch.datasets import Datasets
from jaxmle.modeling.models import Model
from jaxmle.modeling.support import REAL_LINE
from jaxmle.solve.keys import DESIGN, ENTRY, EVENT, EXIT, HIGH, OFFSET, WEIGHTS, X
from jaxmle.solve.records import Outcome

_ENDINGS = {
    Outcome.UNFINISHED: ("not_converged", "The search was interrupted."),
    Outcome.CONVERGED: ("converged", "The score is zero and the information is positive definite."),
    Outcome.BOUNDARY: (
        "boundary",
        "The likelihood is highest on an edge{edges}, where there is no standard error. The "
        "other estimates hold there.{undetermined} {edge_remedy}",
    ),
    Outcome.NOT_IDENTIFIED: (
        "not_identified",
        "The likelihood is flat in some direction.{undetermined} Hold one of them with fixed=, "
        "or remove the redundancy, such as a collinear column, from the model.",
    ),
    Outcome.UNBOUNDED: (
        "unbounded",
        "The likelihood grows without limit and no interior maximum was found, as happens with "
        "ties, few observations or an exact fit. Restrict a shape or scale with bounds= or "
        "fixed=, or use a simpler family.",
    ),
    Outcome.DEGENERATE: (
        "unbounded",
        "The data have too little spread (as when all values are equal), so the likelihood grows "
        "without limit. Hold the scale or shape with fixed=, or get more distinct values.",
    ),
    Outcome.STALLED: (
        "not_converged",
        "No progress could be made after {steps} steps, short of a certified maximum. Try "
        "another start=, a looser tol=, or a smoother form of the log density.",
    ),
    Outcome.OUT_OF_STEPS: (
        "not_converged",
        "The limit of {steps} steps was reached before the score came to zero. Raise "
        "max_steps=, or try another start= or optimizer=.",
    ),
    Outcome.DIVERGED: (
        "not_converged",
        "Step {steps} led to a point where the log-likelihood is not finite. Lower the "
        "optimizer's learning rate, or use the default optimizer.",
    ),
    Outcome.OUT_OF_RANGE: (
        "not_converged",
        "The variance of an estimate is too large or too small for float64. Change the units of "
        "the data.",
    ),
    Outcome.BAD_START: (
        "not_converged",
        "The log-likelihood or its derivatives are not finite at the start. Check that the "
        "model allows every observation, and give a start= at which it does.",
    ),
    Outcome.NO_DATA: (
        "no_data",
        "Nothing was observed: there are no rows, or all are missing or have weight 0. Check "
        "the selection of data.",
    ),
    Outcome.INVALID_DATA: (
        "invalid_data",
        "A held value is missing, or leaves an observation outside the support. Change fixed=.",
    ),
}

STATUSES = np.array([_ENDINGS[outcome][0] for outcome in Outcome])


def describe(
    model: Model, outcome: Outcome, steps: int, edges: dict[str, float], undetermined: Sequence[str]
) -> str:
    at = ", ".join(f"{name} = {value:g}" for name, value in edges.items())
    ordinary = bool(edges) and set(edges) <= set(model.facts.edges)
    return _ENDINGS[outcome][1].format(
        steps=steps,
        edges=f" ({at})" if at else "",
        undetermined=f" The data do not determine {', '.join(undetermined)}."
        if undetermined
        else "",
        edge_remedy=f"That is the usual answer for {model.name}."
        if ordinary
        else "Use the simpler model that the edge stands for, or widen any bound.",
    )


def describe_invalid_row(model: Model, datasets: Datasets, index: int, position: int) -> str:
    """Name the value, its position and the remedy."""
    row = {name: datasets.take(name, np.array([index]))[0, position] for name in datasets.columns}
    where = (
        f"at position {position + (0 if datasets.trimmed is None else datasets.trimmed[0, index])}"
    )
    if any(np.isnan(value).any() for value in row.values()):
        return (
            f"A value is missing {where}, inside the series, where no row can be left out. "
            "Fill the gap, or fit each side of it."
        )
    if not 0 <= row.get(WEIGHTS, 1) < np.inf:
        return (
            f"The weight {row[WEIGHTS]:g} {where} is invalid: weights count rows, "
            "so make it finite and 0 or more."
        )
    if problem := _describe_ends(row, where):
        return problem
    for name in (X, *model.covariates, *(key for key in row if key.startswith((DESIGN, OFFSET)))):
        value = row[name]
        if np.isinf(value).any():
            title = "The value" if name == X else f"The {name.replace(':', ' ').strip()} value"
            return f"{title} {value} {where} is infinite. {REAL_LINE.remedy}"
    support = model.facts.support
    context = "".join(
        f", with {name} = {row[name]}," for name in model.covariates if support.condition
    )
    return (
        f"The value {row[X]} {where}{context} is outside the support of {model.name}, whose "
        f"observations must be {support.description}. {support.remedy}"
    )


def _describe_ends(row: dict[str, np.ndarray], where: str) -> str:
    """What is wrong with a row's censoring or truncation, if anything."""
    x, entry, exit_ = row[X], row.get(ENTRY, -np.inf), row.get(EXIT, np.inf)
    if row.get(EVENT, 1) not in (0, 1):
        return f"The event flag {row[EVENT]:g} {where} must be 1 for an event or 0 for censoring."
    high = np.inf if row.get(EVENT, 1) == 0 else row.get(HIGH, x)
    if np.any(x > high):
        return f"The interval {where} has low {x} above high {high}. Swap or correct them."
    window = f" and the truncation window ({entry}, {exit_}]" if ENTRY in row or EXIT in row else ""
    if window and (x < entry if EVENT in row and x < high else high <= entry):
        return (
            f"The row {where} ends at {high if HIGH in row else x}, "
            f"not after its entry at {entry}. Correct or drop it."
        )
    if np.any(x < high):
        return (
            f"The row {where} says {x} < X <= {high}, which leaves no value "
            f"in the support{window}. Correct or drop it."
        )
    if window and x > exit_:
        return f"The value {x} {where} is above the truncation point {exit_}. Correct or drop it."
    return ""


def count_statuses(statuses: np.ndarray) -> str:
    """As in "98 converged, 2 boundary"."""
    counts = {status: int((statuses == status).sum()) for status in dict.fromkeys(STATUSES[1:])}
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
