"""Results as dataframes and xarray datasets, under the caller's own labels."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from jaxmle.extras import require
from jaxmle.selection import Selection

Columns = Mapping[str, np.ndarray]


def label_columns(
    selection: Selection, rows: np.ndarray, taken: Collection[str] = ()
) -> dict[str, Any]:
    """The labels at these places of a selection. One named like a result gets "_key" added."""
    task = selection.task
    labels = task.labels.columns(task.datasets.shape, selection.indices[rows])
    return {f"{name}_key" if name in taken else str(name): each for name, each in labels.items()}


def flatten(columns: Columns, inner: Columns, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Chosen rows of the long form: each dataset in turn, with each of the `inner` labels."""
    dataset, place = np.divmod(rows, count_inner(inner))
    return {name: labels[place] for name, labels in inner.items()} | {
        name: column[dataset, place] if column.ndim > 1 else column[dataset]
        for name, column in columns.items()
    }


def count_inner(inner: Columns) -> int:
    return max(map(len, inner.values()), default=1)


def make_frame(selection: Selection, columns: Columns, inner: Columns) -> Any:
    import narwhals

    rows = np.arange(len(selection.indices) * count_inner(inner))
    values = flatten(columns, inner, rows)
    keys = label_columns(selection, rows // count_inner(inner), values)
    series = [each for each in keys.values() if isinstance(each, narwhals.Series)]
    library = selection.task.labels.library or next((each.implementation for each in series), None)
    library = library or require("pandas", "frames", "to_frame")

    def own(column: Any) -> Any:
        if not isinstance(column, narwhals.Series):
            return column
        same = column.implementation is narwhals.Implementation.from_backend(library)
        return narwhals.maybe_reset_index(column) if same else column.to_list()

    whole = {name: own(column) for name, column in (keys | values).items()}
    return narwhals.from_dict(whole, backend=library).to_native()


def make_dataset(
    selection: Selection, columns: Columns, inner: Columns, shape: tuple[int, ...]
) -> Any:
    """`shape` is that of the inner labels."""
    xarray, labels = require("xarray", "xarray", "to_xarray"), selection.task.labels
    dims: tuple[Any, ...] = labels.dims
    coords: dict[Any, Any]
    if labels.dims and selection.positions is None:
        coords = {
            f"{name}_key" if name in columns else name: each for name, each in labels.coords.items()
        }
    else:
        keys = label_columns(selection, np.arange(len(selection.indices)), [*columns, *inner])
        dims = tuple(f"dim_{axis}" for axis in range(len(selection.shape)))
        if len(dims) == 1:
            dims = tuple(keys) if len(keys) == 1 else ("dataset",)
        coords = {
            name: (dims, as_array(each).reshape(selection.shape)) for name, each in keys.items()
        }
    varying = [name for name, each in inner.items() if (each != each[0]).any()]
    extra = () if not shape else tuple(varying) if len(varying) == 1 else ("point",)
    if set(extra) & {*dims, *coords}:
        extra = ("point",)
    for name, each in inner.items():
        coords[f"{name}_at" if name in coords else name] = (extra, each) if extra else each[0]
    variables = {
        # NetCDF forbids a slash in a name.
        name.replace("/", "÷"): (dims + extra, column.reshape(*selection.shape, -1))
        if column.ndim > 1 and extra
        else (dims, column.reshape(selection.shape))
        for name, column in columns.items()
    }
    return xarray.Dataset(variables, coords).copy(deep=True)


def as_array(column: Any) -> np.ndarray:
    return np.asarray(column.to_numpy() if hasattr(column, "to_numpy") else column)
