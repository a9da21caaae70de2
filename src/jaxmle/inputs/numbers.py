"""Anything array-like as a numeric NumPy array, without a copy where that is possible."""

import numbers
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from jaxmle.batch.datasets import filled, is_lazy


def as_numbers(values: Any, what: str) -> np.ndarray:
    """A boolean, integer or float array. It stays masked if it was; None becomes NaN."""
    if isinstance(values, Mapping | Set):
        raise TypeError(f"{what} must be an array or a list, but got a {type(values).__name__}.")
    array: np.ndarray
    if is_lazy(values):
        if values.dtype.kind not in "biuf" or np.isnan(values.shape).any():
            raise TypeError(f"{what} must be a Dask array of numbers, with known chunk sizes.")
        return values
    if isinstance(values, np.ma.MaskedArray):
        array = values
    elif isinstance(values, list | tuple) and any(
        isinstance(item, np.ma.MaskedArray) for item in values
    ):
        array = np.array([filled(as_numbers(item, what)) for item in values])
    else:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise ValueError(
                f"{what} has rows of unequal length; for several datasets, "
                "give fit_many a list of them."
            ) from error
    if array.dtype.kind in "biuf" or array.dtype.name == "bfloat16":
        return array
    if array.dtype.kind in "mM":
        raise TypeError(
            f"{what} holds dates or durations; convert them to numbers in a unit of your choice."
        )
    items = (
        array.ravel().tolist() if array.dtype.kind == "O" else np.asarray(values, object).ravel()
    )
    return np.array([_as_number(item, what) for item in items], float).reshape(array.shape)


def as_floats(values: Any, what: str) -> np.ndarray:
    """A float64 array, with NaN for anything missing."""
    return np.asarray(filled(as_numbers(values, what)), float)


def _as_number(item: Any, what: str) -> float:
    if item is None or type(item).__name__ == "NAType":  # pandas' NA, without importing pandas
        return np.nan
    if isinstance(item, str | bytes):
        raise TypeError(f"{what} must be numbers, but holds the text {item!r}.")
    if isinstance(item, complex | np.complexfloating):
        raise TypeError(f"{what} must be real, but holds the complex number {item!r}.")
    if not isinstance(item, numbers.Number | np.bool_):
        raise TypeError(f"{what} must be numbers, but holds a {type(item).__name__}.")
    return float(item)  # type: ignore[arg-type]


def is_list_of_arrays(values: Any) -> bool:
    """Whether this is a list, or an object array, whose items are themselves sequences."""
    is_container = isinstance(values, list | tuple) or (
        getattr(values, "dtype", None) == np.dtype(object) and np.ndim(values) == 1
    )
    if not is_container or not len(values):
        return False
    first = next(iter(values))
    return (isinstance(first, Sequence) and not isinstance(first, str | bytes)) or np.ndim(
        first
    ) > 0
