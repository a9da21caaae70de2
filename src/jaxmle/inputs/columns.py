"""Line up observations, weights and covariates as a batch of datasets."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxmle.batch.datasets import Datasets, filled, is_lazy, is_on_accelerator
from jaxmle.inputs.censoring import check_incomplete, observation_columns
from jaxmle.inputs.groups import Groups
from jaxmle.inputs.numbers import as_numbers, is_list_of_arrays
from jaxmle.inputs.tables import Table
from jaxmle.modeling.models import Model
from jaxmle.precision import own_settings
from jaxmle.solve.keys import CLUSTER, DESIGN, ENTRY, EVENT, EXIT, HIGH, OFFSET, WEIGHTS, X

_TITLES = {
    X: "The data",
    WEIGHTS: "weights",
    CLUSTER: "cluster",
    EVENT: "event",
    HIGH: "high",
    ENTRY: "The lower truncation point",
    EXIT: "The upper truncation point",
    DESIGN: "Each column of a formula",
}


def _title(name: str) -> str:
    if name.startswith(OFFSET):
        return f"offset[{name.removeprefix(OFFSET)!r}]"
    return _TITLES.get(name, f"The column {name!r}")


def gather_columns(
    model: Model, x: Any, weights: Any, table: Table, truncation: Any = None
) -> dict[str, Any]:
    """Every column that the model's likelihood needs, as the user gave it."""
    columns = {
        name: table.look_up(value) for name, value in observation_columns(x, truncation).items()
    }
    check_incomplete(model, columns)
    if weights is not None:
        columns[WEIGHTS] = table.look_up(weights)
    for name in model.covariates:
        if name not in table.names:
            raise ValueError(
                f"{model.name} takes {name!r}, which is neither a declared parameter nor a "
                f"column of data=; pass data={{{name!r}: ...}}."
            )
        columns[name] = table.look_up(name)
    return columns


def one_dataset(model: Model, x: Any, weights: Any, data: Any) -> Datasets:
    columns = gather_columns(model, x, weights, Table(data))
    datasets = make_datasets(columns, model.facts.event_ndim, None)
    return trim_ends(datasets) if model.facts.series else datasets


def grouped_datasets(columns: Mapping[str, Any], event_ndim: int, groups: Groups) -> Datasets:
    x = as_numbers(columns[X], _TITLES[X])
    if x.shape[: max(x.ndim - event_ndim, 1)] != (groups.length,):
        raise ValueError(
            f"With by=, the data must be one column of {groups.length} rows, as the keys are, "
            f"but have shape {x.shape}."
        )
    whole, lengths = _rectangular(x, columns, event_ndim, None), np.diff(groups.offsets)
    arrays = {
        name: np.asanyarray(column[0])[groups.order] for name, column in whole.columns.items()
    }
    longest = int(lengths.max(initial=0))
    return Datasets((len(lengths),), arrays, longest, groups.offsets, whole.value_shapes)


def trim_ends(datasets: Datasets) -> Datasets:
    """Cut the missing rows from both ends of each series."""
    rows, lengths = int(datasets.lengths.sum()), datasets.lengths
    flat = {
        name: np.asanyarray(column).reshape(rows, *datasets.value_shapes[name])
        for name, column in datasets.columns.items()
    }
    missing = np.zeros(rows, bool)
    for column in flat.values():
        missing |= np.isnan(filled(column)).any(axis=tuple(range(1, column.ndim)))
    if not missing.any():
        return datasets
    ends = np.cumsum(lengths)
    seen = np.r_[0, np.cumsum(~missing)]
    begun = seen[1:] > np.repeat(seen[ends - lengths], lengths)
    inside = begun & (seen[:-1] < np.repeat(seen[ends], lengths))
    offsets = np.r_[0, np.cumsum(inside)][np.r_[0, ends]]
    leading = np.diff(np.r_[0, np.cumsum(~begun)][np.r_[0, ends]])
    return dataclasses.replace(
        datasets,
        columns={name: column[inside] for name, column in flat.items()},
        length=int(np.diff(offsets).max()),
        offsets=offsets,
        trimmed=np.stack([leading, lengths - np.diff(offsets) - leading]),
    )


def make_datasets(columns: Mapping[str, Any], event_ndim: int, axis: int | None) -> Datasets:
    """`axis` holds the observations of a batch. It is None for a single dataset."""
    x = columns[X]
    if is_on_accelerator(x) and x.dtype.kind != "c":
        return _on_accelerator(columns, event_ndim, axis)
    if axis is not None and isinstance(x, list | tuple) and not x:
        x = np.empty((0, 1) + (2,) * event_ndim)
    elif axis is not None and is_list_of_arrays(x):
        pieces = [as_numbers(piece, _TITLES[X]) for piece in x]
        if len({piece.shape for piece in pieces}) > 1:
            if axis != -1:
                raise ValueError(
                    "Datasets of unequal length have no axis to choose; leave out axis=."
                )
            return _ragged(pieces, columns, event_ndim)
        x = np.array([filled(piece) for piece in pieces])
    return _rectangular(as_numbers(x, _TITLES[X]), columns, event_ndim, axis)


def _on_accelerator(columns: Mapping[str, Any], event_ndim: int, axis: int | None) -> Datasets:
    """Columns of the data's own shape stay where they are. Blanks stand in for them meanwhile."""
    shape = columns[X].shape
    kept = {name: v for name, v in columns.items() if is_on_accelerator(v) and v.shape == shape}
    blank = np.broadcast_to(0.0, shape)
    datasets = _rectangular(blank, {**columns, **dict.fromkeys(kept, blank)}, event_ndim, axis)
    last = len(shape) - event_ndim - 1
    with own_settings():
        for name, column in kept.items():
            moved = jnp.moveaxis(column, last if axis is None else axis % (last + 1), last)
            kept[name] = moved.reshape(datasets.count, *moved.shape[last:])
    return dataclasses.replace(datasets, columns={**datasets.columns, **kept})


def _rectangular(
    x: np.ndarray, columns: Mapping[str, Any], event_ndim: int, axis: int | None
) -> Datasets:
    ndim = x.ndim - event_ndim
    if ndim < 1:
        expected = "a row for each observation" if event_ndim else "a sequence of observations"
        raise ValueError(f"The data must have {expected}, but have shape {x.shape}.")
    if axis is None and ndim > 1:
        raise ValueError(
            f"fit takes one dataset, but the data have shape {x.shape}; use fit_many to fit "
            "each row, or x.ravel() to pool them."
        )
    axis = np.lib.array_utils.normalize_axis_index(-1 if axis is None else axis, ndim)
    grid, length = x.shape[:ndim], x.shape[axis]
    shape = grid[:axis] + grid[axis + 1 :]
    arrays, value_shapes = {}, {}
    for name, values in columns.items():
        array = x if name == X else _spread(name, values, grid, axis)
        value_shapes[name] = array.shape[ndim:]
        if axis != ndim - 1:
            array = np.moveaxis(array, axis, ndim - 1)
        arrays[name] = merge_batch_axes(array, len(shape))
    return Datasets(shape, arrays, length, None, value_shapes)


def _spread(name: str, values: Any, grid: tuple[int, ...], axis: int) -> np.ndarray:
    """Broadcast a column over the data's axes. One with a value per row serves every dataset."""
    title = _title(name)
    array = filled(as_numbers(values, title))
    may_be_vectors = not name.startswith(":")
    leading = array.shape[: len(grid)]
    has_all_axes = array.ndim == len(grid) or (may_be_vectors and array.ndim > len(grid))
    stretches = len(grid) > 1 and all(
        size in (1, wanted) for size, wanted in zip(leading, grid, strict=False)
    )
    if has_all_axes and (leading == grid or stretches):
        return np.broadcast_to(array, grid + array.shape[len(grid) :])
    if array.ndim == 0:
        return np.broadcast_to(array, grid)
    if len(array) == grid[axis] and (may_be_vectors or array.ndim == 1):
        others = tuple(index for index in range(len(grid)) if index != axis)
        return np.broadcast_to(np.expand_dims(array, others), grid + array.shape[1:])
    raise ValueError(
        f"{title} must have a value for each of the {grid[axis]} observations, but has shape "
        f"{array.shape} where the data have {grid}."
    )


def merge_batch_axes(array: np.ndarray, ndim: int) -> np.ndarray:
    """One leading axis in place of `ndim`, unless that would copy the array."""
    if ndim <= 1:
        return array if ndim else array[None]
    if is_lazy(array):
        return array
    merged = (int(np.prod(array.shape[:ndim])), *array.shape[ndim:])
    try:
        np.reshape(np.asarray(array), merged, copy=False)
    except ValueError:
        return array
    return array.reshape(merged)


def _ragged(pieces: list[np.ndarray], columns: Mapping[str, Any], event_ndim: int) -> Datasets:
    lengths = [len(piece) if piece.ndim else -1 for piece in pieces]
    arrays = {}
    for name, values in columns.items():
        title = _title(name)
        if name != X and not is_list_of_arrays(values) and np.ndim(values) == 0:
            arrays[name] = np.broadcast_to(as_numbers(values, title), sum(lengths))
            continue
        parts = pieces if name == X else [as_numbers(part, title) for part in values]
        if [len(part) if part.ndim else None for part in parts] != lengths:
            raise ValueError(
                f"{title} must be a list with an array for each dataset, as long as that dataset."
            )
        parts = [filled(part) for part in parts if len(part)]
        wanted = 1 + event_ndim * (name == X) if name.startswith(":") else parts[0].ndim
        if any(part.ndim != wanted or part.shape[1:] != parts[0].shape[1:] for part in parts):
            raise ValueError(
                f"{title} must be arrays with {wanted} axes that differ in length alone."
            )
        arrays[name] = np.concatenate(parts)
    value_shapes = {name: array.shape[1:] for name, array in arrays.items()}
    return Datasets((len(pieces),), arrays, max(lengths), np.cumsum([0, *lengths]), value_shapes)
