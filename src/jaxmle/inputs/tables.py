"""`data=`: a dict of columns, or a dataframe of any library that narwhals knows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.extras import require
from jaxmle.modeling.names import require_known


class Table:
    """Columns by name.

    Attributes:
        frame: The narwhals form of a dataframe, or None.
    """

    def __init__(self, data: Any) -> None:
        self._data, self.frame = data, None
        if data is not None and not isinstance(data, Mapping):
            import narwhals

            frame = narwhals.from_native(data, pass_through=True)
            if not isinstance(frame, narwhals.DataFrame):
                lazy = " Collect it first." if isinstance(frame, narwhals.LazyFrame) else ""
                raise TypeError(
                    "data must be a dataframe or a dict of columns, "
                    f"but got a {type(data).__name__}.{lazy}"
                )
            self.frame = frame

    @property
    def names(self) -> list[Any]:
        return list(self._data or () if self.frame is None else self.frame.columns)

    def look_up(self, value: Any) -> Any:
        """The column that a string names. Anything else stands for itself."""
        if not isinstance(value, str):
            return value
        if self._data is None:
            raise TypeError(
                f"Got the text {value!r} in place of numbers; to name a column, pass data= too."
            )
        require_known([value], self.names, "column")
        if self.frame is None:
            return self._data[value]
        column = self.frame[value]
        # The library's own `asarray` would box each number of a column with a null.
        return np.asarray(column.to_numpy()) if column.dtype.is_numeric() else column.to_native()


def as_series(values: Any, title: str) -> Any:
    """A narwhals series of labels, in pandas unless they come from another library."""
    import narwhals

    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        return series
    if np.ndim(values) != 1:
        raise ValueError(f"{title} must be one column of labels, but has shape {np.shape(values)}.")
    pandas = require("pandas", "frames", f"{title} without a dataframe")
    return narwhals.from_native(pandas.Series(values), series_only=True)
