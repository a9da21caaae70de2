"""Put a chunk of datasets into the padded blocks that a program takes."""

import functools
import math
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmle.batch.datasets import Choice, Datasets
from jaxmle.batch.shapes import Shape

_KEPT_CELLS = 2**19

_scratch = threading.local()


def feed(datasets: Datasets, name: str, indices: np.ndarray, shape: Shape, device: Any) -> Any:
    """One column of these datasets, with NaN in every spare place of the blocks in use."""
    column, value_shape = datasets.columns[name], datasets.value_shapes[name]
    if isinstance(column, jax.Array):
        padded = np.full(shape.capacity, datasets.count)
        padded[: len(indices)] = indices
        return jax.device_put(_gather(column, padded, shape), device)
    block = _buffer(name, *shape, *value_shape)
    rows = block.reshape(shape.capacity, shape.width, *value_shape)
    datasets.copy_into(rows[: len(indices)], name, as_slice(indices))
    rows[len(indices) : -(-len(indices) // shape.lanes) * shape.lanes] = np.nan
    return block


@functools.partial(jax.jit, static_argnums=2)
def _gather(column: jax.Array, indices: jax.Array, shape: Shape) -> jax.Array:
    """The same for a column on an accelerator, with no trip through the host."""
    chosen = column[indices].astype(float)
    chosen = jnp.where(
        (indices < len(column)).reshape(-1, *[1] * (column.ndim - 1)), chosen, jnp.nan
    )
    padding = [(0, 0), (0, shape.width - column.shape[1]), *[(0, 0)] * (column.ndim - 2)]
    return jnp.pad(chosen, padding, constant_values=jnp.nan).reshape(*shape, *column.shape[2:])


def _buffer(name: str, *shape: int) -> np.ndarray:
    """This thread's scratch array for a column. Fresh pages would cost a tenth of a fast fit.

    It starts on a 64-byte boundary, so JAX's CPU backend reads it without a copy.
    """
    size = math.prod(shape)
    spare = getattr(_scratch, name, None)
    if spare is None or len(spare) < size + 8:
        spare = np.empty(size + 8)
        if size <= _KEPT_CELLS:
            setattr(_scratch, name, spare)
    skip = -spare.ctypes.data % 64 // 8
    return np.reshape(spare[skip : skip + size], shape)


def as_slice(indices: np.ndarray) -> Choice:
    """A run of consecutive indices as a slice, which selects without a copy."""
    if len(indices) == 1 or (indices[1:] - indices[:-1] == 1).all():
        return slice(indices[0], indices[-1] + 1)
    return indices
