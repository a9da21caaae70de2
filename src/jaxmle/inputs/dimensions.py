"""xarray input as plain arrays, lined up by the names of their dimensions."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from jaxmle.inputs.censoring import Censored
from jaxmle.inputs.labels import Labels
from jaxmle.inputs.tables import Table
from jaxmle.modeling.names import require_known
from jaxmle.solve.keys import X

_PER_DATASET = ("start", "fixed", "bounds")


def _is_labelled(value: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray)


def strip_dimensions(
    x: Any, options: Any, axis: int | None, dim: Any, event_ndim: int
) -> tuple[Any, Any, int | None, Labels]:
    """The same call without xarray, in which coordinates are columns of `data`."""
    data, reference = options.get("data"), x.columns[X] if isinstance(x, Censored) else x
    if isinstance(reference, str) and isinstance(data, Mapping):
        reference = data.get(reference)
    if not _is_labelled(reference):
        if dim is not None:
            raise TypeError(
                "dim= names a dimension of an xarray DataArray; for an array use axis=."
            )
        return x, options, axis, Labels()
    import xarray

    grid = reference.dims[: reference.ndim - event_ndim]
    if dim is not None:
        require_known([dim], grid, "dimension")
        axis = grid.index(dim)
    dims = tuple(name for name in grid if name != grid[-1 if axis is None else axis])

    def strip(value: Any, wanted: tuple[Any, ...]) -> Any:
        if isinstance(value, Censored):
            return dataclasses.replace(value, columns=strip(value.columns, wanted))
        if isinstance(value, dict):
            return {name: strip(each, wanted) for name, each in value.items()}
        if isinstance(value, tuple | list) and any(map(_is_labelled, value)):
            return tuple(strip(each, wanted) for each in value)
        if not _is_labelled(value):
            return value
        try:
            xarray.align(reference, value, join="exact", copy=False)
        except ValueError as error:
            raise ValueError(
                f"{value.name or 'An array'} has other coordinates than the data; align them first."
            ) from error
        own = [name for name in value.dims if name not in wanted]
        return value.variable.set_dims([*wanted, *own]).data if value.ndim else value.data

    table = Table(data)
    columns = {**reference.coords, **getattr(data, "coords", {})}
    columns |= {name: table.look_up(name) for name in table.names if isinstance(name, str)}
    stripped = {
        name: strip(value, dims if name in _PER_DATASET else grid)
        for name, value in {**options, "data": columns}.items()
    }
    coords = {
        name: each.variable.to_base_variable().compute()
        for name, each in reference.coords.items()
        if set(each.dims) <= set(dims)
    }
    return strip(x, grid), stripped, axis, Labels(dims=dims, coords=coords)
