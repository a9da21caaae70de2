"""Check `start`, `fixed`, `bounds` and the loop's settings, and pack them for the engine."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.inputs.numbers import as_floats
from jaxmle.modeling.constraints import Angle, Interval, Simplex
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.solve.problem import Block, Problem
from jaxmle.solve.records import Controls, request_packing

Named = Mapping[str, Any]

# In standard errors. The loop aims for the first, and accepts the second once progress stops.
_TOLERANCE, _FALLBACK = 5e-11, 1e-6
# How far to follow a likelihood towards an edge. Only our own formulas are known to keep their
# digits there, and any other's noise would reach the remaining estimates.
_OUR_LEVEL, _OTHER_LEVEL = 1e-6, 5e-4
_NEWTON_STEPS, _OTHER_STEPS = 2_000, 10_000
MOST_PARAMETERS = 1000


def make_controls(problem: Problem, max_steps: int | None, tol: float | None) -> Controls:
    if max_steps is None:
        max_steps = _NEWTON_STEPS if problem.descends else _OTHER_STEPS
    require_count(max_steps, "max_steps", 0)
    level = _OUR_LEVEL if problem.fingerprint is None else _OTHER_LEVEL
    if tol is None:
        return Controls(max_steps, _TOLERANCE, _FALLBACK, level)
    if not isinstance(tol, numbers.Real) or not 0 < float(tol) < math.inf:
        raise ValueError(f"tol must be a positive number of standard errors, but got {tol!r}.")
    return Controls(max_steps, tol, tol, level)


def require_count(value: Any, name: str, least: int) -> None:
    if not isinstance(value, numbers.Real) or not (least <= float(value) < math.inf) or value % 1:
        raise ValueError(f"{name} must be a whole number, {least} or more, but got {value!r}.")


def as_mapping(values: Any, option: str) -> Named:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise TypeError(
            f"{option} must be a dict by parameter name, but got a {type(values).__name__}."
        )
    return values


def check_problem(problem: Problem, start: Named, bounds: Named) -> None:
    """Refuse the options that this model cannot honour."""
    model, optimizer = problem.model, problem.optimizer
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(
            f"optimizer must be an optax transformation, such as optax.adam(0.1), "
            f"but got {optimizer!r}."
        )
    if problem.dimension > MOST_PARAMETERS:
        raise ValueError(
            f"This fit of {model.name} has {problem.dimension:,} free parameters, "
            f"and the limit is {MOST_PARAMETERS:,}."
        )
    for name in model.facts.irregular:
        if name in start or name in bounds:
            raise ValueError(
                f"The maximum of {model.name} in {name} is found exactly, not by a search, so "
                f"it takes no start or bounds; it can be held with fixed=."
            )
    for name, constraint, *_ in problem.blocks:
        if not problem.transform and not isinstance(constraint, Interval):
            raise ValueError(f"transform=False cannot keep {name} {constraint}; leave it out.")


def choose_covariance(model: Model, cov: str | None, clustered: bool) -> str:
    kind = "observed" if cov is None else cov
    require_known([kind], ("observed", "opg", "sandwich"), "cov")
    if clustered and kind == "opg":
        raise ValueError("cluster= gives the cluster sandwich, so it cannot go with cov='opg'.")
    kind = "sandwich" if clustered else kind
    if kind != "observed" and model.facts.irregular:
        raise ValueError(
            f"{model.name} has a kink or a support edge, where scores give no covariance; "
            "use confint(method='bootstrap')."
        )
    return kind


def check_predictors(model: Model, formulas: Named, offset: Named, fixed: Named) -> None:
    """Refuse a formula or an offset where the parameter cannot follow one."""
    for name, text in formulas.items():
        if not isinstance(text, str):
            raise TypeError(f"The formula for {name} must be like '~ x + g', but got {text!r}.")
        if name in fixed:
            raise ValueError(f"{name} has a formula, so fix its coefficients, as '{name}.x'.")
    varying = {**formulas, **offset}
    require_known(varying, model.constraints, f"parameter of {model.name}")
    for name in varying:
        constraint = model.constraints[name]
        if constraint.shape and (name in offset or not isinstance(constraint, Interval | Simplex)):
            kind = "an offset" if name in offset else "a formula"
            raise ValueError(f"{name} has no single link, so it cannot take {kind}.")
        if name in model.facts.irregular or set(model.facts.kinks) - set(fixed):
            raise ValueError(
                f"{model.name} has a kink or a support edge, and no exact maximum is known when "
                f"{name} varies by row."
            )


def make_requests(
    problem: Problem,
    shape: tuple[int, ...],
    start: Named,
    fixed: Named,
    bounds: Named,
    title: str = "fixed",
) -> np.ndarray:
    """A column for each dataset. Where all are alike it is one column, broadcast.

    `title` is what errors call `fixed`.
    """
    blocks = {block.name: block for block in problem.entries}
    for names in (start, fixed, bounds):
        require_known(names, blocks, f"parameter of {problem.model.name}")
    values = {
        name: _values(blocks[name], value, shape, "start")
        for name, value in start.items()
        if name not in fixed
    }
    values.update(
        {name: _values(blocks[name], value, shape, title) for name, value in fixed.items()}
    )
    ranges = {name: _range(blocks[name], value, shape) for name, value in bounds.items()}

    count, packing = math.prod(shape), request_packing(problem)
    alike = all(len(array) == 1 for array in (*values.values(), *ranges.values()))
    requests = np.full((packing.height, 1 if alike else count), np.nan)
    request = packing.unpack(requests)
    request.attempt[...] = request.held[...] = 0
    for name, array in values.items():
        request.params[:, blocks[name].in_params] = array
        request.held[:, blocks[name].in_point] = name in fixed
    for name, array in ranges.items():
        request.bounds[:, :, blocks[name].in_params] = array
        if name in values and ((values[name] < array[:, 0]) | (values[name] > array[:, 1])).any():
            option = "fixed" if name in fixed else "start"
            raise ValueError(f"{option}[{name!r}] lies outside bounds[{name!r}].")
    return np.broadcast_to(requests, (packing.height, count))


def _per_dataset(block: Block, value: Any, shape: tuple[int, ...], title: str) -> np.ndarray:
    """Values with one leading axis, of length 1 if all datasets share them."""
    array, own = as_floats(value, title), block.constraint.shape
    batch = shape if array.ndim > len(own) else ()
    try:
        return np.broadcast_to(array, batch + own).reshape(math.prod(batch), *own)
    except ValueError:
        each = f", or {shape + own} for a value per dataset" if shape else ""
        raise ValueError(f"{title} must have shape {own}{each}, but has {array.shape}.") from None


def _values(block: Block, value: Any, shape: tuple[int, ...], option: str) -> np.ndarray:
    title = f"{option}[{block.name!r}]"
    array = _per_dataset(block, value, shape, title)
    flat = array.reshape(len(array), math.prod(block.constraint.shape))
    with np.errstate(all="ignore"):
        valid = block.constraint.contains(array, edges=option != "start")
    if len(array) > 1:  # as from an earlier batch in which some fits failed
        valid |= np.isnan(flat).any(axis=1)
    if not valid.all():
        raise ValueError(f"{title} must be {block.constraint}, but got {array[valid.argmin()]}.")
    return flat


def _range(block: Block, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The lower and upper bounds, with NaN for a side that narrows nothing."""
    title, constraint = f"bounds[{block.name!r}]", block.constraint
    if not isinstance(constraint, Interval) or isinstance(constraint, Angle):
        raise ValueError(f"{block.name} takes no bounds: they suit parameters that lie on a line.")
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"{title} must be a pair (low, high), with None for an open side.")
    sides = np.broadcast_arrays(*(_per_dataset(block, side, shape, title) for side in value))
    low, high = np.fmax(sides[0], constraint.low), np.fmin(sides[1], constraint.high)
    if not (low < high).all():
        raise ValueError(
            f"{title} leaves no room, since {block.name} must be {constraint}; got {value}."
        )
    narrowed = [
        np.where(low > constraint.low, low, np.nan),
        np.where(high < constraint.high, high, np.nan),
    ]
    return np.stack(narrowed, axis=1).reshape(len(low), 2, -1)
