"""Check a hand-derived score against autodiff, and the loop against a closed form."""

import dataclasses
import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxmle.calculus import closed_form, loglik, score
from jaxmle.inputs.columns import one_dataset
from jaxmle.inputs.models import resolve_model
from jaxmle.inputs.numbers import as_floats
from jaxmle.inputs.options import as_mapping
from jaxmle.inputs.task import read_task
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.precision import in_float64, own_settings
from jaxmle.report.tables import PrintsAsTable, Table
from jaxmle.result import Fit
from jaxmle.selection import Selection
from jaxmle.solution import solve
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.keys import WEIGHTS, X

Named = Mapping[str, Any]

# Relative to each parameter, or to 1 if that is larger. The steadiest quotient is kept.
_STEPS = 4.0 ** -np.arange(2, 34)


@dataclasses.dataclass(frozen=True, repr=False)
class ScoreCheck(PrintsAsTable):
    """Three values of each partial derivative, by name, and whether they agree."""

    by_hand: dict[str, Any]
    autodiff: dict[str, Any]
    difference_quotient: dict[str, Any]
    agrees: dict[str, bool]

    @property
    def ok(self) -> bool:
        return all(self.agrees.values())

    def __bool__(self) -> bool:
        return self.ok

    def _table(self) -> Table:
        columns = (self.by_hand, self.autodiff, self.difference_quotient)
        rows = [
            [name, *(column[name] for column in columns), "yes" if good else "NO"]
            for name, good in self.agrees.items()
        ]
        wrong = [name for name, good in self.agrees.items() if not good]
        title = f"Score check: {'mismatch in ' + ', '.join(wrong) if wrong else 'all agree'}"
        notes = [
            f"The {name} score by hand has the opposite sign."
            for name in wrong
            if np.allclose(self.by_hand[name], -self.autodiff[name], rtol=1e-8, atol=0)
        ]
        return Table(title, ["parameter", "by hand", "autodiff", "quotient", "agree"], rows, notes)


def check_score(
    model: Model | str,
    x: Any,
    params: Named,
    by_hand: Callable[..., Named],
    *,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
) -> ScoreCheck:
    """Compare a hand-derived score with autodiff and with difference quotients, at one point.

    `by_hand(x, **params)` returns a dict with the derivative of the whole log-likelihood in each
    parameter that is not `fixed`. It gets the rows that are not missing, any covariates by name,
    and `weights` if they were given.
    """
    options = {"data": data, "weights": weights, "fixed": fixed}
    automatic = score(model, x, params, **options)
    values = {
        name: as_floats(value, name)[()] for name, value in {**params, **(fixed or {})}.items()
    }
    model = resolve_model(model)
    if any(values[name].ndim > len(each.shape) for name, each in model.constraints.items()):
        raise ValueError("check_score takes one point, not a grid of parameter values.")

    datasets = one_dataset(model, x, weights, data)
    if is_incomplete(datasets.columns):
        raise ValueError("check_score takes complete data; use mle.score for censored data.")
    columns = {name: datasets.take(name, np.zeros(1, int))[0] for name in datasets.columns}
    missing = np.any(
        [np.isnan(column).reshape(len(column), -1).any(axis=1) for column in columns.values()],
        axis=0,
    )
    columns = {
        "weights" if name == WEIGHTS else name: column[~missing] for name, column in columns.items()
    }
    with own_settings():
        derived = as_mapping(by_hand(columns.pop(X), **values, **columns), "The result of by_hand")
        require_known(derived, model.constraints, "parameter in the result of by_hand")
        if absent := [name for name in automatic if name not in derived]:
            raise ValueError(f"by_hand gave no derivative for {', '.join(absent)}.")
        derived = {name: as_floats(derived[name], "by_hand")[()] for name in automatic}

    def loglik_at(name: str, value: Any) -> Any:
        return loglik(model, x, {**values, name: value}, data=data, weights=weights)

    quotients, agrees = {}, {}
    for name, slope in automatic.items():
        if derived[name].shape != slope.shape:
            raise ValueError(
                f"by_hand must sum over the observations, but its {name} has shape "
                f"{derived[name].shape}."
            )
        quotients[name], error = _difference_quotients(
            functools.partial(loglik_at, name), values[name]
        )
        # On the edge of a parameter's range there is no central quotient.
        checked = np.isnan(error) | (
            np.abs(quotients[name] - slope) <= 1e-6 * np.abs(slope) + 10 * error
        )
        matches = np.abs(derived[name] - slope) <= 1e-8 * np.abs(slope) + np.nan_to_num(
            error, nan=1e-10
        )
        agrees[name] = bool(np.all(checked & matches))
    return ScoreCheck(derived, automatic, quotients, agrees)


def _difference_quotients(function: Callable[[Any], Any], value: Any) -> tuple[Any, Any]:
    """Central quotients in each entry of `value`, and an estimate of their error."""
    entries = np.eye(value.size).reshape(value.size, *value.shape)
    steps = np.outer(_STEPS, np.maximum(np.abs(value), 1))
    moves = steps.reshape(steps.shape + (1,) * value.ndim) * entries
    above, below = function(np.stack([value + moves, value - moves]))
    with np.errstate(all="ignore"):
        quotients = (above - below) / (2 * steps)
        errors = np.abs(np.diff(quotients, axis=0)) + (1e-15 * (np.abs(above) + 1) / steps)[1:]
    best = np.nan_to_num(errors, nan=np.inf).argmin(axis=0), np.arange(value.size)
    return quotients[1:][best].reshape(value.shape)[()], errors[best].reshape(value.shape)


@dataclasses.dataclass(frozen=True, repr=False)
class ClosedFormCheck(PrintsAsTable):
    """The loop beside the closed form.

    Attributes:
        errors: By name, the gap over the larger of the estimate and its standard error. It is
            infinite where only one of the two has an answer.
        fit_seconds, closed_form_seconds: Wall times of a second call, so without compiling.
    """

    fit: Fit
    closed_form: dict[str, Any]
    errors: dict[str, Any]
    fit_seconds: float
    closed_form_seconds: float

    @property
    def max_error(self) -> float:
        return max(float(np.max(error, initial=0)) for error in self.errors.values())

    @property
    def steps(self) -> Any:
        return self.fit.steps

    def _table(self) -> Table:
        rows = [(name, float(np.max(error, initial=0))) for name, error in self.errors.items()]
        note = (
            f"The loop took up to {np.max(self.steps, initial=0)} steps and "
            f"{self.fit_seconds * 1e3:.3g} ms; "
            f"the closed form took {self.closed_form_seconds * 1e3:.3g} ms."
        )
        return Table(
            f"{self.fit.model.name}: the loop against the closed form",
            ["parameter", "largest error"],
            rows,
            [note],
        )


def check_closed_form(
    model: Model | str,
    x: Any,
    *,
    axis: int = -1,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
    start: Named | None = None,
    optimizer: Any = None,
) -> ClosedFormCheck:
    """Run the loop from a neutral start, beside the closed form. `x` may be a batch.

    The neutral start, unless `start` gives another, is 0 for a real parameter, 1 for a positive
    one and equal odds for a probability.
    """
    exact, closed_form_seconds = _timed(
        lambda: closed_form(model, x, axis=axis, data=data, weights=weights, fixed=fixed)
    )
    model = resolve_model(model)
    model = model.sized(np.shape(next(iter(exact.values())))[-1]) if model.facts.resize else model
    neutral = {
        name: in_float64(constraint.constrain)(np.zeros(constraint.dimension))
        for name, constraint in model.constraints.items()
        if name not in model.facts.irregular
    }
    options: Any = {"data": data, "weights": weights, "fixed": fixed, "optimizer": optimizer}
    options["start"] = {**neutral, **(start or {})}
    fit, fit_seconds = _timed(lambda: Fit(Selection(solve(read_task(model, x, options, axis)))))
    errors = {}
    for name, value in exact.items():
        found = fit.params[name]
        same = (found == value) | (np.isnan(found) & np.isnan(value))
        with np.errstate(all="ignore"):
            gap = np.abs(found - value) / np.fmax(np.abs(value), fit.stderr[name])
        errors[name] = np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))[()]
    return ClosedFormCheck(fit, exact, errors, fit_seconds, closed_form_seconds)


def _timed(function: Callable[[], Any]) -> tuple[Any, float]:
    function()
    began = time.perf_counter()
    return function(), time.perf_counter() - began
