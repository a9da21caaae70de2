"""`formulas=`: design matrices from formulaic.

The rows of all datasets are encoded together, so a coefficient means the same in each. Their
numbers are lined up with the observations like any column, and then swapped for the designs.
"""

import dataclasses
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from jaxmle.batch.datasets import Datasets, filled
from jaxmle.extras import require
from jaxmle.inputs.numbers import is_list_of_arrays
from jaxmle.inputs.options import MOST_PARAMETERS
from jaxmle.inputs.tables import Table
from jaxmle.pickling import distinct_part
from jaxmle.solve.keys import DESIGN, X


@dataclasses.dataclass(frozen=True)
class Design:
    """What a formula learnt from the data: its columns' names, and how to encode new rows."""

    text: str
    terms: tuple[str, ...]
    variables: tuple[str, ...]
    specification: Any

    def encode(self, values: Mapping[str, Any]) -> np.ndarray:
        """The design at new values, which broadcast together, with the columns last."""
        frame, numbers = read_variables({self.text}, Table(values))
        matrix = _evaluate(self.text, self.specification, frame)
        return _scatter(matrix, len(frame))[numbers]


def read_variables(texts: Collection[str], table: Table) -> tuple[Any, Any]:
    """A pandas frame of the columns that formulas mention, and its row numbers in their shape."""
    pandas = require("pandas", "formulas", "formulas=")
    text = " ".join(texts)
    given = {name: table.look_up(name) for name in _mentioned(text, table.names)}
    lists = {name: values for name, values in given.items() if is_list_of_arrays(values)}
    sizes = {tuple(map(len, values)) for values in lists.values()}
    numbers: Any
    if any(len(set(each)) > 1 for each in sizes):
        if len(sizes) > 1 or len(lists) < len(given):
            raise ValueError(f"The columns {', '.join(given)} must be lists of like arrays.")
        ends = np.cumsum(sizes.pop())
        numbers = np.split(np.arange(ends[-1]), ends[:-1])
        columns = {name: _join(parts) for name, parts in lists.items()}
    else:
        shapes = {name: np.shape(values) for name, values in given.items()}
        try:
            shape = np.broadcast_shapes(*shapes.values())
        except ValueError:
            raise ValueError(f"The columns of a formula differ in shape: {shapes}.") from None
        numbers = np.arange(int(np.prod(shape))).reshape(shape)
        columns = {
            name: _as_pandas(values).iloc[
                np.broadcast_to(np.arange(np.prod(own, dtype=int)).reshape(own), shape).ravel()
            ]
            for (name, values), own in zip(given.items(), shapes.values(), strict=True)
        }
    frame = pandas.DataFrame(
        {name: _plain_type(name, column, text) for name, column in columns.items()},
        index=None if columns else [0],
    )
    return frame, numbers


def _mentioned(text: str, names: Collection[Any]) -> list[str]:
    return [
        name
        for name in names
        if isinstance(name, str) and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(])", text)
    ]


def _join(parts: Any) -> Any:
    """The parts end to end. A series for each of many short arrays would cost more than its fit."""
    import pandas

    parts = [part for part in parts if len(part)]
    if all(type(part) is np.ndarray and part.dtype == parts[0].dtype for part in parts):
        return _as_pandas(np.concatenate(parts, axis=None))
    return pandas.concat(map(_as_pandas, parts))


def _as_pandas(values: Any) -> Any:
    """A flat pandas series that keeps any order of categories."""
    import narwhals
    import pandas

    if isinstance(values, pandas.Series | pandas.Categorical):
        return pandas.Series(values)
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        if isinstance(series.dtype, narwhals.Enum):
            return pandas.Series(pandas.Categorical(series.to_list(), series.dtype.categories))
        values = series.to_numpy()
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    array = np.asarray(values, object if isinstance(values, list | tuple) else None).ravel()
    return pandas.Series(array.tolist() if array.dtype == object else array)


def _plain_type(name: str, column: Any, text: str) -> Any:
    """Text becomes categories. Numbers become float64, since powers of integers overflow."""
    import pandas

    column = column.reset_index(drop=True)
    if column.dtype == object:
        column = column.convert_dtypes()
    names_levels = re.search(rf"\bC\([^)]*(?<!\w){re.escape(name)}(?!\w)", text)
    is_factor = column.dtype.kind not in "biufmM" or re.search(
        rf"\bC\(\s*{re.escape(name)}\s*[,)]", text
    )
    # Now, since such a design could fill the memory.
    if is_factor and (levels := column.nunique()) > MOST_PARAMETERS:
        raise ValueError(
            f"{name} has {levels:,} levels, and a fit may have {MOST_PARAMETERS:,} parameters. "
            "If it holds numbers, convert them; to fit each level apart, use by=."
        )
    if column.dtype.kind in "mM" or isinstance(column.dtype, pandas.CategoricalDtype):
        return column
    if column.dtype.kind not in "biuf":
        return column.astype(object).astype("category")
    return column if names_levels or column.dtype == bool else column.astype(float)


def add_designs(
    formulas: Mapping[str, str], frame: Any, datasets: Datasets
) -> tuple[Datasets, dict[str, Design]]:
    """Swap the column `DESIGN`, of row numbers in `frame`, for each formula's design."""
    formulaic = require("formulaic", "formulas", "formulas=")
    columns, shapes = dict(datasets.columns), dict(datasets.value_shapes)
    numbers, _ = columns.pop(DESIGN), shapes.pop(DESIGN)
    # A level that only missing rows have must not get a coefficient.
    usable = frame.notna().all(axis=1).to_numpy(copy=True)
    if (datasets.count == 1 or datasets.offsets is not None) and not (shapes[X] or datasets.lazy):
        observed = numbers[~np.isnan(filled(columns[X]))].astype(int)
        usable &= np.bincount(observed, minlength=len(frame)) > 0
    kept = frame[usable] if usable.any() else frame
    kept = kept.assign(
        **{
            name: column.cat.remove_unused_categories()
            for name, column in kept.select_dtypes("category").items()
        }
    )
    distinct = distinct_part(numbers)
    designs = {}
    for name, text in formulas.items():
        try:
            formula = formulaic.Formula(text)
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            raise ValueError(f"Cannot read the formula {text!r}: {_first_line(error)}") from error
        if not isinstance(formula, formulaic.SimpleFormula) or not len(formula):
            raise ValueError(f"The formula for {name} must be like '~ x + g', but got {text!r}.")
        matrix = _evaluate(text, formula, kept)
        variables = tuple(_mentioned(text, frame.columns))
        designs[name] = Design(text, tuple(matrix.columns), variables, matrix.model_spec)
        shapes[DESIGN + name] = (matrix.shape[1],)
        columns[DESIGN + name] = np.broadcast_to(
            _scatter(matrix, len(frame)).take(distinct.astype(int, copy=False), axis=0),
            numbers.shape + shapes[DESIGN + name],
        )
    return dataclasses.replace(datasets, columns=columns, value_shapes=shapes), designs


def _evaluate(text: str, formula: Any, frame: Any) -> Any:
    """Only the columns, NumPy and formulaic's own functions are in scope."""
    import formulaic

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            matrix = formula.get_model_matrix(frame, context={"lag": _refuse_lag})
    except formulaic.errors.DataMismatchWarning as error:
        levels = "".join(re.findall(r" \{.*\}", str(error)))
        raise ValueError(f"The formula {text!r} was fitted without the levels{levels}.") from None
    except (formulaic.errors.FormulaicError, TypeError) as error:
        dates = [name for name, dtype in frame.dtypes.items() if dtype.kind in "mM"]
        cause = f"{dates[0]} holds dates; use numbers." if dates else _first_line(error)
        raise ValueError(f"Cannot evaluate the formula {text!r}: {cause}") from error
    if not matrix.shape[1] or any(dtype.kind in "mM" for dtype in matrix.dtypes):
        raise ValueError(f"The formula {text!r} must give columns of numbers, and not dates.")
    return matrix


def _refuse_lag(*_: Any) -> None:
    raise ValueError("lag would reach across datasets and gaps; make the lagged column yourself")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _scatter(matrix: Any, length: int) -> np.ndarray:
    """The design with NaN in the rows that were dropped."""
    if len(matrix) == length:
        return matrix.to_numpy(float)
    full = np.full((length, matrix.shape[1]), np.nan)
    full[matrix.index] = matrix.to_numpy(float)
    return full
