"""The log-likelihood and its derivatives at any parameter values, and closed-form estimators."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxmle.batch.datasets import Datasets
from jaxmle.distributed import solve_anywhere
from jaxmle.inputs.columns import one_dataset
from jaxmle.inputs.models import check_model, resolve_model, size_model
from jaxmle.inputs.numbers import as_floats
from jaxmle.inputs.options import as_mapping
from jaxmle.inputs.task import Options, read_task
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.precision import in_float64, is_traced
from jaxmle.report.statuses import describe_invalid_row
from jaxmle.result import Fit
from jaxmle.selection import Selection
from jaxmle.solve.lanes import alone
from jaxmle.solve.objective import log_terms
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Outcome
from jaxmle.solve.rows import clean

Named = Mapping[str, Any]

# Grid points are taken in batches of about this many terms, which bounds the memory.
_BATCH_TERMS = 2**20


class _Call(NamedTuple):
    model: Model
    datasets: Datasets
    params: dict[str, Any]
    free: tuple[str, ...]


def loglik(
    model: Model | str,
    x: Any,
    params: Named,
    *,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
) -> Any:
    """The log-likelihood of one dataset. Parameter values broadcast, so a grid gives a surface.

    It is NaN where a parameter is outside its range. Like `score` and `information`, it can be
    traced in `params`, and `fixed` supplies the parameters that `params` leaves out.

    >>> import jaxmle as mle
    >>> mle.loglik(mle.Poisson, [0, 1], {"rate": [1, 2]}).round(4)
    array([-2.    , -3.3069])
    """
    return _evaluate(_value, _check(model, x, params, data, weights, fixed))


def score(
    model: Model | str,
    x: Any,
    params: Named,
    *,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
) -> dict[str, Any]:
    """The partial derivatives of `loglik` by `jax.grad`, in each parameter that is not `fixed`.

    >>> import jaxmle as mle
    >>> slopes = mle.score(mle.Normal, [1, 2, 3], {"mu": 0, "sigma": 1})
    >>> float(slopes["mu"]), float(slopes["sigma"])
    (6.0, 11.0)
    """
    call = _check(model, x, params, data, weights, fixed)
    slopes = _evaluate(_gradient, call)
    return {name: slopes[name] for name in call.free}


def information(
    model: Model | str,
    x: Any,
    params: Named,
    *,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
) -> Any:
    """The observed information: minus the Hessian of `loglik`.

    Rows follow the model's order of parameters, less the `fixed` ones, with arrays flattened.
    """
    return _evaluate(_negative_hessian, _check(model, x, params, data, weights, fixed))


def closed_form(
    model: Model | str,
    x: Any,
    *,
    axis: int = -1,
    data: Any = None,
    weights: Any = None,
    fixed: Named | None = None,
) -> dict[str, Any]:
    """The textbook estimator, with no iteration. `x` is one dataset, or many as in `fit_many`.

    In a batch, a dataset with no estimate gets NaN.

    Raises:
        ValueError: If the model has no closed form, or none with these parameters fixed.
    """
    model = resolve_model(model)
    if model.facts.closed_form is None:
        raise ValueError(f"{model.name} has no closed-form estimator; use mle.fit, which iterates.")
    options: Options = {"data": data, "weights": weights, "fixed": fixed}
    result = Fit(Selection(solve_anywhere(read_task(model, x, options, axis, closed_form=True))))
    if not result.shape and not result.converged:
        raise ValueError(result.message)
    if fixed:
        # A formula need not survive holding a parameter, so see that it is still the maximum.
        options |= {"max_steps": 0, "starts": 1}
        check = solve_anywhere(read_task(_starting_at_closed_form(model), x, options, axis))
        if (check.estimates.outcome == Outcome.OUT_OF_STEPS).any():
            raise ValueError(
                f"{model.name} has no closed form with {', '.join(fixed)} fixed; use mle.fit."
            )
    return {name: np.array(value)[()] for name, value in result.params.items()}


@functools.lru_cache(maxsize=64)
def _starting_at_closed_form(model: Model) -> Model:
    return model.using(start=None) if model.facts.start else model


def _check(
    family: Model | str, x: Any, params: Named, data: Any, weights: Any, fixed: Named | None
) -> _Call:
    model = resolve_model(family)
    params, fixed = as_mapping(params, "params"), as_mapping(fixed, "fixed")
    datasets = one_dataset(model, x, weights, data)
    model = size_model(model, datasets, fixed, params)
    values = {**params, **fixed}
    require_known(values, model.constraints, f"parameter of {model.name}")
    if missing := [name for name in model.constraints if name not in values]:
        raise ValueError(f"params needs a value for {', '.join(missing)}.")
    values = {
        name: value if is_traced(value) else as_floats(value, name)
        for name, value in values.items()
    }
    for name, constraint in model.constraints.items():
        if values[name].shape[values[name].ndim - len(constraint.shape) :] != constraint.shape:
            raise ValueError(
                f"{name} must have shape {constraint.shape}, but has {values[name].shape}."
            )
    return _Call(
        model, datasets, values, tuple(name for name in model.constraints if name not in fixed)
    )


def _evaluate(operation: Callable[..., Any], call: _Call) -> Any:
    model, datasets = call.model, call.datasets
    columns = {name: datasets.take(name, np.zeros(1, int))[0] for name in datasets.columns}
    if not datasets.length:
        raise ValueError("Nothing was observed: the data are empty.")
    function = _compile(operation, model, call.free, check_model(model, datasets))
    result, bad_row = function(columns, call.params)
    if not is_traced(bad_row) and bad_row >= 0:
        raise ValueError(describe_invalid_row(model, datasets, 0, int(bad_row)))
    return result


@functools.lru_cache(maxsize=256)
def _compile(
    operation: Callable[..., Any], model: Model, free: tuple[str, ...], _fingerprint: Hashable
) -> Any:
    shapes = {name: constraint.shape for name, constraint in model.constraints.items()}

    def function(columns: dict[str, Array], params: dict[str, Array]) -> Any:
        rows = alone(functools.partial(clean, Problem(model.using(units={}))))(columns)

        def total(params: dict[str, Array]) -> Array:
            terms = log_terms(model, rows.columns, model.arguments(params), None)
            terms = jnp.where(rows.weights == 0, 0.0, terms * rows.weights)
            return model.restore_infinity(terms).sum()

        def at(point: dict[str, Array]) -> Any:
            valid = [
                each.contains(point[name], edges=True) for name, each in model.constraints.items()
            ]
            result = operation(
                lambda chosen: total({**point, **dict(zip(free, chosen, strict=True))}),
                [point[name] for name in free],
                free,
            )
            return jax.tree.map(
                lambda value: jnp.where(jnp.array(valid).all(), value, jnp.nan), result
            )

        grid = jnp.broadcast_shapes(
            *(params[name].shape[: params[name].ndim - len(own)] for name, own in shapes.items())
        )
        points = {
            name: jnp.broadcast_to(params[name], grid + own).reshape(-1, *own)
            for name, own in shapes.items()
        }
        found = jax.lax.map(at, points, batch_size=max(1, _BATCH_TERMS // len(rows.weights)))
        return jax.tree.map(
            lambda value: value.reshape(grid + value.shape[1:]), found
        ), rows.bad_row

    return in_float64(function)


def _value(total: Callable[..., Array], values: list[Array], _: Any) -> Array:
    return total(values)


def _gradient(
    total: Callable[..., Array], values: list[Array], names: tuple[str, ...]
) -> dict[str, Array]:
    return dict(zip(names, jax.grad(total)(values), strict=True))


def _negative_hessian(total: Callable[..., Array], values: list[Array], _: Any) -> Array:
    flat, unflatten = ravel_pytree(values)
    return -jax.hessian(lambda flat: total(unflatten(flat)))(flat)
