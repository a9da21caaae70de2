"""Small symmetric systems, in array arithmetic that vectorises across datasets."""

import jax.numpy as jnp
from jax import Array, lax

from jaxmle.solve.lanes import once

# A pivot below this share of its diagonal entry is rounding error.
SINGULAR = 1e-13


def multiply(matrix: Array, vector: Array) -> Array:
    """A matrix-vector product that fuses with its neighbours, as a tiny `@` does not."""
    return (matrix * vector).sum(axis=-1)


def diagonal(matrix: Array) -> Array:
    """A strided slice, which fuses. `jnp.diagonal` is a gather."""
    return lax.slice(matrix.ravel(), (0,), (matrix.size,), (len(matrix) + 1,))


def pivot_floor(matrix: Array, least: Array | float = 0.0) -> Array:
    return SINGULAR * jnp.abs(diagonal(matrix)) + least + 1e-300


def invert(matrix: Array, least: Array | float = 0.0) -> tuple[Array, Array]:
    """The inverse of a symmetric matrix, and its pivots, by the sweep operator.

    The matrix is positive definite if each pivot exceeds `pivot_floor`. A pivot within that of
    zero is replaced by it, so that a singular matrix still gives a useful step.
    """
    size = len(matrix)
    floors = pivot_floor(matrix, least)

    def sweep(index: Array | int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, pivots = state
        here = jnp.arange(size) == index
        row = swept[index]
        pivot = jnp.where(jnp.abs(row[index]) <= floors[index], floors[index], row[index])
        row = jnp.where(here, -1.0, row)
        swept = jnp.where(here[:, None] | here, 0.0, swept) - row[:, None] * (row * (1 / pivot))
        return swept, jnp.where(here, pivot, pivots)

    state = (matrix, jnp.zeros(size))
    if size > 3:
        state = lax.fori_loop(0, size, sweep, state)
    else:
        for index in range(size):
            state = sweep(index, state)
    return once((-state[0], state[1]))
