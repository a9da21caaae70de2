"""The evidence that a point is a maximum. It is the same for every optimizer."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.solve.lanes import once
from jaxmle.solve.linear import diagonal, invert, multiply, pivot_floor

EPSILON = float(np.finfo(np.float64).eps)
# Curvature below this, per observation and squared unit, has no sign worth heeding.
_NO_CURVATURE = 1e-18


class Iterate(NamedTuple):
    """A point, the mean negative log-likelihood around it, and what that implies.

    Attributes:
        free: Which coordinates may move from here.
        pivots: Those of the Hessian in the free coordinates.
        distance: The Newton step in standard errors. Infinite if the Hessian is indefinite.
        resolution: The distance that rounding the point itself can cause.
        settled: Whether the Hessian is positive definite and will still be the same after the
            step. Along a link the score also vanishes on the way to an edge, but there the
            curvature keeps falling.
    """

    point: Array
    value: Array
    gradient: Array
    hessian: Array
    free: Array
    pivots: Array
    distance: Array
    resolution: Array
    settled: Array

    @property
    def restricted(self) -> tuple[Array, Array]:
        """The gradient and Hessian, with every other coordinate made inert."""
        return restrict(self.gradient, self.hessian, self.free)


def restrict(gradient: Array, hessian: Array, free: Array) -> tuple[Array, Array]:
    both = free[:, None] & free
    return jnp.where(free, gradient, 0.0), jnp.where(both, hessian, jnp.eye(len(free)))


def assess(
    point: Array,
    expansion: tuple[Array, Array, Array],
    free: Array,
    previous: Iterate,
    nobs: Array,
    known_unit: Array,
) -> Iterate:
    """Judge a point. `known_unit` is a sizeable step in each coordinate, or 0 if unknown."""
    value, full_gradient, full_hessian = expansion
    gradient, hessian = once(restrict(full_gradient, full_hessian, free))
    value = jnp.where(jnp.isfinite(value + gradient.sum() + hessian.sum()), value, jnp.nan)
    least = jnp.where(free & (known_unit > 0), _NO_CURVATURE / known_unit**2, 0.0)
    inverse, pivots = invert(hessian, least)
    step = once(multiply(inverse, gradient))
    decrement = jnp.abs((step * gradient).sum())
    distance = jnp.where((pivots > 0).all() & (decrement >= 0), jnp.sqrt(nobs * decrement), jnp.inf)

    size = jnp.where(free, jnp.maximum(jnp.abs(point), known_unit), 0.0)
    curvature = jnp.abs(diagonal(hessian))
    resolution = EPSILON * jnp.sqrt(nobs * (curvature * size * size).sum())

    # The curvature's change over the last move, scaled to the length of the step that is left.
    moved = jnp.where(free, point - previous.point, 0.0)
    travel = (moved * multiply(hessian, moved)).sum()
    change = jnp.abs(previous.pivots / pivots - 1).max()
    steady = jnp.where(travel > 0, change**2 * decrement <= 1e-4 * travel, previous.settled)
    # With no last move, only a tiny step will do. On a curved flat ridge a pivot is as small
    # as the score, and the step is tiny too.
    firm = jnp.sqrt(decrement) <= 1e-4 * (pivots / curvature).min()
    tiny = (jnp.abs(step) <= jnp.where(firm, 1e-8, 4 * EPSILON) * size).all()
    # Far along a ridge, a pivot that is tiny in both senses is the density's own rounding error.
    weak = (least > 0) & (pivots < 1e9 * least) & (pivots < 1e-11 * curvature)
    definite = ((pivots > pivot_floor(hessian, least)) & ~weak).all()
    settled = definite & (steady | tiny)
    value, distance, resolution, settled = once((value, distance, resolution, settled))
    return Iterate(
        point, value, full_gradient, full_hessian, free, pivots, distance, resolution, settled
    )
