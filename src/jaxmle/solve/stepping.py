"""What an optax transformation is shown, and how its update moves the point."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmle.solve.certificate import Iterate, restrict
from jaxmle.solve.linear import diagonal, multiply
from jaxmle.solve.objective import Objective
from jaxmle.solve.problem import Problem
from jaxmle.solve.starting import Start


class Frame(NamedTuple):
    """The optimizer's coordinates are `forward(point - origin)`.

    The two maps are matrices, or vectors that stand for diagonal ones.
    """

    origin: Array
    forward: Array
    backward: Array


def fill_units(unit: Array, point: Array, hessian: Array) -> Array:
    """Where a model declares no unit, take the one at which the curvature is 1."""
    measured = 1 / jnp.sqrt(jnp.abs(diagonal(hessian)))
    usable = (measured > 0) & (measured < jnp.inf)
    fallback = jnp.where(usable, measured, jnp.maximum(jnp.abs(point), 1))
    return jnp.where((unit > 0) & (unit < jnp.inf), unit, fallback)


def diagonal_frame(problem: Problem, unit: Array) -> Frame:
    unit = unit if problem.transform else jnp.ones_like(unit)
    return Frame(jnp.zeros_like(unit), 1 / unit, unit)


def whitened_frame(problem: Problem, objective: Objective, start: Start) -> Frame:
    """Coordinates with unit curvature at the model's own estimate, for first-order methods."""
    facts = problem.model.facts
    has_estimate = bool(facts.start or facts.closed_form)
    centre = jnp.where(start.held, start.point, start.reference) if has_estimate else start.point
    _, hessian = restrict(*objective(centre)[1:], ~start.held)
    unit, identity = fill_units(start.unit, centre, hessian), jnp.eye(len(centre))
    # The ridge keeps a nearly flat direction from being stretched without limit.
    factor = jnp.linalg.cholesky(hessian * unit[:, None] * unit + 0.01 * identity)
    factor = jnp.where(jnp.isfinite(factor).all() & has_estimate, factor, identity)
    inverse = jax.scipy.linalg.solve_triangular(factor.T, identity)
    return Frame(start.point, factor.T / unit, unit[:, None] * inverse)


def _apply(linear_map: Array, vector: Array) -> Array:
    return linear_map * vector if linear_map.ndim == 1 else multiply(linear_map, vector)


def position(frame: Frame, point: Array, held: Array) -> Array:
    return _apply(frame.forward, jnp.where(held, 0.0, point - frame.origin))


def step(
    problem: Problem,
    objective: Objective,
    frame: Frame,
    here: Iterate,
    optimizer_state: Any,
    *,
    held: Array,
    running: Array,
    nobs: Array,
) -> tuple[Array, Any]:
    """The next point and optimizer state."""
    factor = 1.0 if problem.transform else nobs
    params = position(frame, here.point, held)
    backward = frame.backward

    def move(update: Array) -> Array:
        return here.point + jnp.where(held, 0.0, _apply(backward, update))

    def shown(value: Array, gradient: Array) -> tuple[Array, Array]:
        # A finished dataset is shown a perfect minimum, so it costs its block no inner steps.
        value = jnp.where(jnp.isfinite(value), factor * value, jnp.inf)
        gradient = factor * _apply(backward.T, jnp.where(here.free, gradient, 0.0))
        return jnp.where(running, value, -1e300), jnp.where(running, gradient, 0.0)

    @jax.custom_jvp
    def value_at(trial: Array) -> Array:
        return shown(*objective(move(trial - params))[:2])[0]

    @value_at.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        value, gradient = shown(*objective(move(primals[0] - params))[:2])
        return value, (gradient * tangents[0]).sum()

    value, gradient = shown(here.value, here.gradient)
    hessian = here.restricted[1]
    if backward.ndim == 1:
        hessian = jnp.where(
            here.free[:, None] & here.free, hessian * backward[:, None] * backward, hessian
        )
    else:
        hessian = backward.T @ hessian @ backward
    update, optimizer_state = optax.with_extra_args_support(problem.optimizer).update(
        gradient,
        optimizer_state,
        params,
        value=value,
        grad=gradient,
        hessian=jnp.where(running, factor * hessian, jnp.eye(len(params))),
        # optax's line searches pass on every extra argument that `value_fn` names.
        value_fn=lambda trial, hessian=None: value_at(trial),
    )
    return move(update), optimizer_state
