"""A batch of datasets, held as views of the caller's arrays and copied out a block at a time."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxmle.pickling import reduce_fields
from jaxmle.precision import own_settings

Choice = slice | np.ndarray


@dataclasses.dataclass(frozen=True)
class Datasets:
    """Named columns of equal length within each dataset.

    Attributes:
        shape: The batch's leading axes. Datasets are numbered in C order.
        columns: Arrays of any numeric type, masked or not. Their axes are the batch's (or one
            in their place), the rows, and any of a single value. In a ragged batch they are the
            rows of all datasets end to end, and any of a single value.
        length: The number of rows in the longest dataset.
        offsets: In a ragged batch, where each dataset starts, and where the last one ends.
        value_shapes: The shape of one row of each column.
        trimmed: How many missing rows were cut from the start, and from the end, of each series.
        planned: The count to choose shapes for, so that all blocks of a job share a program.
    """

    shape: tuple[int, ...]
    columns: Mapping[str, np.ndarray]
    length: int
    offsets: np.ndarray | None
    value_shapes: Mapping[str, tuple[int, ...]]
    trimmed: np.ndarray | None = None
    planned: int | None = None

    def __reduce__(self) -> Any:
        return reduce_fields(self)

    @property
    def lazy(self) -> bool:
        return any(map(is_lazy, self.columns.values()))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        if self.offsets is None:
            return np.full(self.count, self.length)
        return np.diff(self.offsets)

    def copy_into(self, block: np.ndarray, name: str, selection: Choice) -> None:
        """Write each selected dataset's column to a row of `block`, with NaN after its end."""
        column = self.columns[name]
        if self.offsets is not None:
            starts = self.offsets[:-1][selection]
            rows = np.arange(block.shape[1])
            beyond = rows >= (self.offsets[1:][selection] - starts)[:, None]
            if len(starts) == 1:
                piece = filled(column[starts[0] : starts[0] + len(rows)])
                block[0, : len(piece)] = piece
            elif len(column):
                block[...] = filled(column.take(starts[:, None] + rows, axis=0, mode="clip"))
            block[beyond] = np.nan
            return
        chosen: Any = column
        if column.ndim > 2 + len(self.value_shapes[name]):
            places = np.unravel_index(np.arange(self.count)[selection], self.shape)
            chosen = (chosen.vindex if is_lazy(column) else column)[places]
        elif isinstance(column, jax.Array):
            with own_settings():
                chosen = np.asarray(chosen[np.arange(self.count)[selection]])
        else:
            chosen = column[selection]
        chosen = chosen.compute() if is_lazy(column) else chosen
        block[:, : self.length] = filled(chosen)
        block[:, self.length :] = np.nan

    def take(self, name: str, indices: np.ndarray) -> np.ndarray:
        """A column of some datasets as float64, padded with NaN to the longest of them."""
        width = self.lengths[indices].max(initial=0) if self.offsets is not None else self.length
        block = np.empty((len(indices), width, *self.value_shapes[name]))
        self.copy_into(block, name, indices)
        return block


def is_on_accelerator(values: Any) -> bool:
    """A JAX array on a CPU needs no care, since NumPy reads it in place."""
    return isinstance(values, jax.Array) and next(iter(values.devices())).platform != "cpu"


def is_lazy(values: Any) -> bool:
    """Whether this is a Dask array."""
    return hasattr(values, "numblocks")


def filled(values: np.ndarray) -> np.ndarray:
    """The array with NaN for any masked entry."""
    return (
        np.ma.filled(values.astype(float), np.nan)
        if isinstance(values, np.ma.MaskedArray)
        else values
    )
