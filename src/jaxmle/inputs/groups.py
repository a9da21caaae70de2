"""`by=`: the rows of a table, sorted into one dataset for each key."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.batch.datasets import filled
from jaxmle.inputs.numbers import is_list_of_arrays
from jaxmle.inputs.tables import Table, as_series
from jaxmle.modeling.names import require_known


@dataclasses.dataclass(frozen=True)
class Groups:
    """The rows that share each key.

    Attributes:
        keys: A series by name, with a value for each group.
        order: The table's rows, group after group, without those that have no key.
        offsets: Where each group starts in `order`, and where the last one ends.
        length: The number of rows in the table.
    """

    keys: Mapping[str, Any]
    order: np.ndarray
    offsets: np.ndarray
    length: int


def group_rows(table: Table, by: Any) -> Groups:
    """Groups in the order of their keys. `by` is a name, a list of names, or a column of keys."""
    names = [by] if isinstance(by, str) else by
    if isinstance(names, list | tuple) and table.names and all(isinstance(n, str) for n in names):
        require_known(names, table.names, "column")
        if not names or len(set(names)) < len(names):
            raise ValueError(f"by must name one or more different columns, but got {by!r}.")
        columns = {
            name: as_series(table.look_up(name), "by") if table.frame is None else table.frame[name]
            for name in names
        }
    else:
        keys = as_series(table.look_up(by), "by")
        columns = {keys.name or "group": keys}
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("The columns of by differ in length.")

    codes, *others = map(number_labels, columns.values())
    for other in others:
        keyless = (codes < 0) | (other < 0)
        pairs = np.where(keyless, -1, codes * (other.max(initial=0) + 1) + other)
        if pairs.max(initial=0) >= 2**31:
            pairs = np.where(keyless, -1, np.unique(pairs, return_inverse=True)[1])
        codes = pairs
    # Sorting each code with its row number in one word is a stable sort, and far the fastest.
    words = codes << 32
    words |= np.arange(len(codes))
    words.sort()
    words = words[np.searchsorted(words, 0) :]
    order, codes = words & 0xFFFFFFFF, words >> 32
    starts = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]][: len(codes)])
    keys = {name: column[order[starts]].alias(name).to_native() for name, column in columns.items()}
    return Groups(keys, order, np.r_[starts, len(order)], len(next(iter(columns.values()))))


def number_clusters(labels: Any) -> Any:
    """Labels of any type and in any layout as floats, with NaN for a missing one."""
    if is_list_of_arrays(labels):
        return [number_clusters(each) for each in labels]
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
        numbers = np.unique(np.asarray(labels), return_inverse=True)[1].reshape(labels.shape)
        return np.where(np.isnan(filled(labels)), np.nan, numbers)
    flat = labels.ravel() if isinstance(labels, np.ndarray) else labels
    numbers = number_labels(as_series(flat, "cluster")).reshape(np.shape(labels))
    return np.where(numbers < 0, np.nan, numbers)


def number_labels(labels: Any) -> np.ndarray:
    """Numbers below 2**31 in the order of a narwhals series' labels, and -1 for a missing one."""
    import narwhals

    missing = labels.is_null()
    missing = missing | labels.is_nan().fill_null(True) if labels.dtype.is_float() else missing
    absent = missing.to_numpy()
    present = labels.filter(~missing) if absent.any() else labels
    codes = np.full(len(labels), -1)
    if len(present):
        if present.dtype.is_integer():
            numbers = present.to_numpy()
            low, high = int(numbers.min()), int(numbers.max())
            if high - low < 2**31 and high < 2**63:
                codes[~absent] = numbers.astype(np.int64, copy=False) - low
                return codes
        if present.implementation.is_pyarrow() and present.dtype == narwhals.Categorical:
            present = present.cast(narwhals.String)  # pyarrow cannot sort a dictionary
        try:
            distinct = present.unique().sort().to_list()
        except TypeError as error:
            raise TypeError("Labels must be all numbers or all text, but are mixed.") from error
        ranks = present.replace_strict(distinct, range(len(distinct)), return_dtype=narwhals.Int64)
        codes[~absent] = ranks.to_numpy()
    return codes
