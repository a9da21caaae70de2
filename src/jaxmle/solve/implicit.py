"""One dataset's estimates as a JAX function, differentiated through the zero of the score."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.precision import own_settings
from jaxmle.solve.certificate import restrict
from jaxmle.solve.components import component_order
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.dataset import fit_dataset
from jaxmle.solve.keys import WEIGHTS, X
from jaxmle.solve.lanes import alone
from jaxmle.solve.lifting import count_starts
from jaxmle.solve.objective import log_terms
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Controls, Outcome, Request
from jaxmle.solve.rows import clean

Named = dict[str, Array]


def differentiable_fit(problem: Problem, controls: Controls, on_cpu: bool) -> Callable[..., Named]:
    """`f(columns, start, fixed)`, in float64 inside and the precision of its inputs outside."""

    @jax.custom_jvp
    def fit(columns: Named, start: Named, fixed: Named) -> Array:
        return _widened(
            functools.partial(_search, problem, controls, on_cpu), columns, start, fixed
        )

    @fit.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        params, (columns, _, fixed) = fit(*primals), primals
        if params.dtype == jnp.float64:
            slopes = _sensitivity(problem, params, columns, fixed)
        else:
            # Rounded estimates would not be a zero of the score.
            slopes = _widened(
                lambda *given: _sensitivity(
                    problem, _search(problem, controls, on_cpu, *given), given[0], given[2]
                ),
                *primals,
            )
        changes = jax.tree.map(
            lambda slope, tangent: jnp.tensordot(slope, tangent, tangent.ndim, precision="highest"),
            slopes,
            (tangents[0], tangents[2]),
        )
        return params, jax.tree.reduce(jnp.add, changes)

    def named(columns: Named, start: Named, fixed: Named) -> Named:
        length = len(columns[X])
        columns = {name: v if v.ndim else jnp.full(length, v) for name, v in columns.items()}
        return Coordinates(problem, jnp.ones(())).name(fit(columns, start, fixed))

    return named


def _widened(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run in float64. `vmap` retraces loops, so it too must happen inside those settings."""
    dtype = jnp.result_type(*jax.tree.leaves(arguments))

    def run(*arguments: Any) -> Any:
        with own_settings():
            result = function(*jax.tree.map(lambda value: value.astype(float), arguments))
            return jax.tree.map(lambda value: value.astype(dtype), result)

    mappable = jax.custom_batching.custom_vmap(run)

    @mappable.def_vmap
    def _(_: int, batched: Any, *arguments: Any) -> Any:
        axes = jax.tree.map(lambda has_axis: 0 if has_axis else None, tuple(batched))
        result = _widened(jax.vmap(function, axes), *arguments)
        return result, jax.tree.map(lambda _: True, result)

    return mappable(*arguments)


def _held(problem: Problem, names: Any) -> Array:
    return jnp.concatenate(
        [jnp.full(each.constraint.dimension, each.name in names) for each in problem.blocks]
    )


def _search(
    problem: Problem, controls: Controls, on_cpu: bool, columns: Named, start: Named, fixed: Named
) -> Array:
    """The best certified estimates from the model's starts, or NaN."""
    coordinates, facts = Coordinates(problem, jnp.ones(())), problem.model.facts
    given, attempts = coordinates.flatten({**start, **fixed}), 1 if start else count_starts(problem)
    blank = jnp.full(problem.dimension, jnp.nan)

    def attempt(state: tuple[Array, ...]) -> tuple[Array, ...]:
        number, _, loglik, params = state
        request = Request(blank, given, number, _held(problem, fixed) * 1.0, None)
        record = alone(lambda rows: fit_dataset(problem, rows, request, controls, on_cpu)[0])(
            columns
        )
        # With no bounds, the only edge that needs no verdict is a family's ordinary one.
        certified = (record.outcome == Outcome.CONVERGED) | (record.outcome == Outcome.BOUNDARY)
        higher = record.loglik > loglik + 1e-9
        # A search that levels off above every peak is on its way to an edge that beats them.
        level = (record.outcome == Outcome.STALLED) & (jnp.abs(record.gradient).max() < 1e-4)
        found = jnp.where(certified, record.params, jnp.nan)
        wins = higher & (certified | level)
        loglik, params = jnp.where(wins, record.loglik, loglik), jnp.where(wins, found, params)
        wanted = (jnp.isnan(params).any() | (record.nobs < facts.search_below)) & (record.nobs > 0)
        return number + 1, wanted & (number + 1 < attempts), loglik, params

    first: tuple[Array, ...] = (
        jnp.asarray(0),
        jnp.asarray(True),
        jnp.asarray(-jnp.inf),
        jnp.full(problem.size, jnp.nan),
    )
    params = lax.while_loop(lambda state: state[1], attempt, first)[-1]
    values = coordinates.name(params)
    for name, value in fixed.items():
        valid = problem.model.constraints[name].contains(value + jnp.zeros_like(values[name]), True)
        params = jnp.where(valid, params, jnp.nan)
    if facts.components:
        order = component_order(problem, coordinates.point(params))
        alike = jnp.array([(values[name][order] == values[name]).all() for name in fixed]).all()
        ordered = coordinates.flatten({name: value[order] for name, value in values.items()})
        params = jnp.where(alike, ordered, params)
    return params


def _sensitivity(problem: Problem, params: Array, columns: Named, fixed: Named) -> Any:
    """The Jacobian of `params` in the columns and in the held values."""
    model = problem.model
    coordinates = Coordinates(problem, jnp.ones(()))
    pinned = [name for name in model.facts.irregular if name not in fixed]
    free = ~_held(problem, [*fixed, *pinned])
    point, values = jnp.where(free, coordinates.point(params), 0.0), coordinates.name(params)
    unscaled = Problem(model.using(units={}))

    def all_values(point: Array, inputs: tuple[Named, Named]) -> Named:
        exact = {name: _follow_nearest(values[name], inputs[0]) for name in pinned}
        held = {name: jnp.broadcast_to(v, values[name].shape) for name, v in inputs[1].items()}
        return {**coordinates.named(point), **exact, **held}

    def loglik(point: Array, inputs: tuple[Named, Named]) -> Array:
        rows = alone(functools.partial(clean, unscaled))(inputs[0])
        terms = log_terms(model, rows.columns, model.arguments(all_values(point, inputs)), None)
        return terms @ rows.weights

    inputs = (columns, fixed)
    _, hessian = restrict(point, jax.hessian(loglik)(point, inputs), free)
    outward, direct = jax.jacrev(lambda *both: coordinates.flatten(all_values(*both)), (0, 1))(
        point, inputs
    )
    response = -jnp.linalg.solve(hessian, jnp.where(free, outward, 0.0).T).T
    mixed = jax.jacfwd(jax.grad(loglik, 1))(point, inputs)
    return jax.tree.map(
        lambda direct, mixed: direct + jnp.moveaxis(mixed @ response.T, -1, 0), direct, mixed
    )


def _follow_nearest(value: Array, columns: Named) -> Array:
    """A kink or an edge moves with the observation that it rests on, or the two beside it."""
    x, present = columns[X], columns.get(WEIGHTS, 1) > 0
    below = jnp.max(jnp.where(present & (x <= value), x, -jnp.inf))
    above = jnp.min(jnp.where(present & (x >= value), x, jnp.inf))
    return below / 2 + above / 2
