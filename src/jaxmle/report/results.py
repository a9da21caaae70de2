"""What every result can do: print as a table, and become a dataframe or an xarray dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmle.report import frames
from jaxmle.report.tables import PrintsAsTable, Table
from jaxmle.selection import Selection

_SHOWN = 6  # rows at each end of a long table
_MOST_COLUMNS = 9


class Result(PrintsAsTable):
    """Subclasses give columns with a value per dataset, or per dataset and inner label."""

    _selection: Selection

    def _columns(self) -> frames.Columns:
        raise NotImplementedError

    def _inner(self) -> tuple[frames.Columns, tuple[int, ...]]:
        """The labels of the values within one dataset, and their shape."""
        return {}, ()

    def to_frame(self) -> Any:
        """A dataframe of the caller's library, or else of pandas, with the datasets' labels."""
        return frames.make_frame(self._selection, self._columns(), self._inner()[0])

    def to_xarray(self) -> Any:
        """The columns of `to_frame` as the variables of a dataset, with the coordinates kept."""
        return frames.make_dataset(self._selection, self._columns(), *self._inner())

    def _tabulate(
        self, title: str, notes: Sequence[str] = (), columns: frames.Columns | None = None
    ) -> Table:
        selection, inner = self._selection, self._inner()[0]
        each = frames.count_inner(inner)
        count, shown = len(selection.indices) * each, max(_SHOWN, min(each, 20))
        rows = np.arange(count) if count <= 2 * shown else np.r_[:shown, count - shown : count]
        values = frames.flatten(columns or self._columns(), inner, rows)
        keys = frames.label_columns(selection, rows // each, values) if selection.shape else {}
        if selection.shape and not keys:
            places = np.column_stack(np.unravel_index(rows // each, selection.shape))
            keys = {"dataset": [",".join(map(str, place)) for place in places]}
        if len(values) > _MOST_COLUMNS:
            names, gap = list(values), np.full(len(rows), "...")
            values = {name: values.get(name, gap) for name in [*names[:6], "...", *names[-3:]]}
        cells = [frames.as_array(column) for column in (keys | values).values()]
        lines: list[Sequence[Any]] = list(zip(*cells, strict=True))
        if len(rows) < count:
            lines.insert(shown, ["..."] * len(cells))
        return Table(title, [*keys, *values], lines, notes)
