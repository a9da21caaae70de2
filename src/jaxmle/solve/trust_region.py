"""The default optimizer: Newton's step, damped to stay inside a trust region."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxmle.solve.lanes import once
from jaxmle.solve.linear import diagonal, invert, multiply

_FIRST_RADIUS = 2.0
# A start with no minimum in sight gets this share of it, so that the path stays in its own basin.
_CAUTION = 0.01
_MOST_SHIFTS = 30


class NewtonState(NamedTuple):
    """The last accepted point, what was measured there, and how far it is trusted."""

    params: Array
    value: Array
    gradient: Array
    hessian: Array
    scale: Array
    radius: Array


class Newton(optax.GradientTransformationExtraArgs):
    """Marks the transformation that rejects its own bad steps, so the loop can trust its stalls."""


@functools.cache
def newton() -> Newton:
    """Newton's method with a trust region, as an optax transformation.

    `update(gradient, state, params, value=..., hessian=...)` first judges the step that led to
    `params`. If it did not descend, the update goes back and takes a shorter one from the last
    good point, so each step costs one evaluation and there is no line search. The Hessian is
    that of `jax.hessian`, or a matrix over the flattened parameters, and may be indefinite.
    """
    return Newton(_init, _update)


def _init(params: Any) -> NewtonState:
    flat = ravel_pytree(params)[0]
    number = functools.partial(jnp.asarray, dtype=flat.dtype)
    zeros, identity = jnp.zeros_like(flat), jnp.eye(flat.size, dtype=flat.dtype)
    return NewtonState(flat, number(jnp.inf), zeros, identity, zeros, number(_FIRST_RADIUS))


def _update(
    updates: Any, state: NewtonState, params: Any, *, value: Array, hessian: Any, **_: Any
) -> tuple[Any, NewtonState]:
    here, unflatten = ravel_pytree(params)
    here, gradient, hessian = once((here, ravel_pytree(updates)[0], _as_matrix(hessian, params)))

    taken = here - state.params
    predicted = -(taken * (state.gradient + 0.5 * multiply(state.hessian, taken))).sum()
    # Near a minimum two values differ by rounding alone, but the slopes still show the gain.
    gain, blur = state.value - value, 1e-7 * (1 + jnp.abs(value))
    by_slopes = -0.5 * (taken * (state.gradient + gradient)).sum()
    gain = jnp.where((predicted < blur) & (jnp.abs(gain) < blur), by_slopes, gain)
    accept = (gain >= 0) & jnp.isfinite(value + gradient.sum() + hessian.sum())

    length = jnp.linalg.norm(taken * state.scale)
    growth = jnp.where(jnp.abs(gain - predicted) < 0.1 * predicted, 4, 2)
    poor, good = ~accept | (gain < 0.25 * predicted), gain > 0.75 * predicted
    radius = jnp.where(poor, 0.3 * length, jnp.where(good, growth * length, length))
    radius = jnp.where(length > 0, radius, state.radius)

    # Curvature sets each coordinate's scale. Its memory stops a brief flat spell from
    # licensing a leap, and fades so that a steep start does not slow the finish.
    curvature = jnp.sqrt(jnp.abs(diagonal(hessian)))
    scale = jnp.maximum(jnp.maximum(curvature, 0.5 * state.scale), 1)
    is_start = jnp.isinf(state.value)
    radius = jnp.where(is_start, _FIRST_RADIUS * scale.max(), radius)
    # One steep coordinate needs a wide radius, which must not fling a flat one onto a plateau.
    scale = jnp.maximum(scale, radius / (3 * jnp.maximum(jnp.abs(taken), 1)))
    accept, radius, scale = once((accept, radius, scale))
    accepted = NewtonState(here, value, gradient, hessian, scale, radius)
    state = jax.tree.map(lambda new, old: jnp.where(accept, new, old), accepted, state)
    scale = jnp.maximum(state.scale, 1)
    scaled = state.gradient / scale, state.hessian / (scale[:, None] * scale)
    step, radius = _solve_within(*scaled, radius, jnp.where(is_start, _CAUTION * radius, radius))
    return unflatten(state.params - here + step / scale), state._replace(radius=radius)


def _as_matrix(hessian: Any, params: Any) -> Array:
    sizes = [jnp.size(leaf) for leaf in jax.tree.leaves(params)]
    blocks = jax.tree.leaves(hessian)
    if len(blocks) == 1:
        return blocks[0].reshape(sum(sizes), sum(sizes))
    remaining = iter(blocks)
    return jnp.block([[next(remaining).reshape(rows, size) for size in sizes] for rows in sizes])


def _solve_within(
    gradient: Array, hessian: Array, radius: Array, cautious: Array
) -> tuple[Array, Array]:
    """Minimise the quadratic model within about `radius`, after Moré and Sorensen.

    It seeks the least shift of the diagonal that makes the matrix definite and the step short.
    An indefinite matrix gets the `cautious` radius. Gives the step and the radius used.
    """

    def attempt(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, _, shift, low, high, best, radius = state
        inverse, pivots = invert(hessian + shift * jnp.eye(len(gradient), dtype=shift.dtype))
        step = once(-multiply(inverse, gradient))
        length = jnp.linalg.norm(step)
        usable = (pivots > 0).all() & jnp.isfinite(length)
        radius = jnp.where(usable, radius, cautious)
        short = usable & (length <= 1.2 * radius)
        usable, short, length = once((usable, short, length))
        done = short & ((shift == 0) | (length >= 0.7 * radius) | (length == 0))
        low, high = jnp.where(short, low, shift), jnp.where(short, shift, high)
        guess = shift + (length / radius - 1) * length**2 / (step * multiply(inverse, step)).sum()
        between = jnp.maximum(jnp.sqrt(low * high), low + 1e-3 * (high - low))
        shift = jnp.where(usable & (guess > low) & (guess < high), guess, between)
        best = jnp.where(usable, jnp.where(short, step, step * (radius / length)), best)
        # A bracket that has closed, or is NaN, leaves nothing to find.
        return (
            count + 1,
            ~done & (high > low * 1.001) & (count < _MOST_SHIFTS),
            shift,
            low,
            high,
            best,
            radius,
        )

    zero = jnp.zeros_like(radius)
    high = jnp.linalg.norm(gradient) / cautious + jnp.abs(hessian).sum(axis=1).max()
    first: tuple[Array, ...] = (
        jnp.asarray(0),
        jnp.asarray(True),
        zero,
        zero,
        high,
        -gradient / high,
        radius,
    )
    *_, step, radius = lax.while_loop(lambda state: state[1], attempt, first)
    return step, radius
