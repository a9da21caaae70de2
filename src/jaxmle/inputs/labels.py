"""What the caller calls each dataset."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Labels:
    """The names that results carry back to the caller.

    Attributes:
        library: The caller's dataframe library, as narwhals knows it.
        keys: For `by=`, a series of that library by name, with a value for each dataset.
        keyless: How many rows had no key.
        dims, coords: For xarray, the batch's dimensions and their coordinates.
    """

    library: Any = None
    keys: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    keyless: int = 0
    dims: tuple[Any, ...] = ()
    coords: Mapping[Any, Any] = dataclasses.field(default_factory=dict)

    def columns(self, shape: tuple[int, ...], indices: np.ndarray) -> dict[Any, Any]:
        """The labels of some datasets: narwhals series for keys, and arrays for coordinates."""
        if self.keys:
            import narwhals

            return {
                name: narwhals.from_native(keys, series_only=True)[indices]
                for name, keys in self.keys.items()
            }
        places = dict(
            zip(self.dims, np.unravel_index(indices, shape) if shape else (), strict=False)
        )
        return places | {
            name: np.asarray(variable)[tuple(places[dim] for dim in variable.dims)]
            for name, variable in self.coords.items()
            if variable.dims
        }
