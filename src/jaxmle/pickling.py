"""Pickles that stay small, and that let a worker reuse what it has compiled."""

import dataclasses
import functools
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np


def distinct_part(array: np.ndarray) -> np.ndarray:
    """The array with each broadcast axis cut to length 1."""
    return array[tuple(slice(None) if step else slice(1) for step in array.strides)]


@dataclasses.dataclass(frozen=True)
class _Broadcast:
    """NumPy would write out every repeat."""

    array: np.ndarray

    def __reduce__(self) -> Any:
        return np.broadcast_to, (distinct_part(self.array), self.array.shape)


def _compact(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _compact(each) for name, each in value.items()}
    return _Broadcast(value) if type(value) is np.ndarray and 0 in value.strides else value


def reduce_fields(record: Any) -> Any:
    """A dataclass's `__reduce__`, without its caches or the repeats of its arrays."""
    fields = dataclasses.fields(record)
    return type(record), tuple(_compact(getattr(record, field.name)) for field in fields)


def reduce_functions(record: Any) -> Any:
    """The same for one that holds local functions. Equal pickles load as the very same object."""
    import cloudpickle

    return _restore, (cloudpickle.dumps(reduce_fields(record)),)


@functools.lru_cache(maxsize=256)
def _restore(payload: bytes) -> Any:
    kind, fields = pickle.loads(payload)
    return kind(*fields)
