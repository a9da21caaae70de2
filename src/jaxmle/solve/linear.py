"""Small symmetric systems, in array arithmetic that vectorises across datasets."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.solve.lanes import once

# A pivot below this share of its diagonal entry is rounding error.
SINGULAR = 1e-13
_MOST_UNROLLED = 8


def multiply(matrix: Array, vector: Array) -> Array:
    """A matrix-vector product that fuses with its neighbours, as a tiny `@` does not."""
    return (matrix * vector).sum(axis=-1)


def sandwich(outer: Array, inner: Array) -> Array:
    """outer @ inner @ outer.T, for a symmetric `inner`."""
    if len(inner) > 3:
        return outer @ inner @ outer.T
    return multiply(multiply(outer[:, None, :], inner)[:, None, :], outer)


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
    sweep = _sweep if len(matrix) <= 3 else _sweep_across_lanes
    return once(sweep(matrix, pivot_floor(matrix, least)))


def _sweep(matrix: Array, floors: Array) -> tuple[Array, Array]:
    """Any axes after the matrix's own two hold further matrices."""
    size = len(matrix)

    def sweep(index: Array | int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, pivots = state
        here = (np.arange(size) == index).reshape(size, *[1] * (matrix.ndim - 2))
        row = swept[index]
        pivot = jnp.where(jnp.abs(row[index]) <= floors[index], floors[index], row[index])
        row = jnp.where(here, -1.0, row)
        scaled = row * (1 / pivot) if size <= 3 else once(row * (1 / pivot))
        swept = jnp.where(here[:, None] | here, 0.0, swept) - row[:, None] * scaled
        return swept if size <= 3 else once(swept), jnp.where(here, pivot, pivots)

    state = (matrix, jnp.zeros_like(floors))
    if size > _MOST_UNROLLED:
        state = lax.fori_loop(0, size, sweep, state)
    else:
        for index in range(size):
            state = sweep(index, state)
    return -state[0], state[1]


_sweep_across_lanes = jax.custom_batching.custom_vmap(_sweep)


@_sweep_across_lanes.def_vmap
def _(lanes: int, batched: list[bool], *arrays: Array) -> Any:
    """With the lanes last, each sweep fills the processor's vectors, however small the matrix."""
    if not any(batched):
        return _sweep_across_lanes(*arrays), (False, False)
    moved = [
        jnp.moveaxis(array if has_lanes else jnp.broadcast_to(array, (lanes, *array.shape)), 0, -1)
        for array, has_lanes in zip(arrays, batched, strict=True)
    ]
    results = _sweep_across_lanes(*once(moved))
    return tuple(jnp.moveaxis(result, -1, 0) for result in results), (True, True)
