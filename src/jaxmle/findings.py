"""The results of inference."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from jaxmle.inference.intervals import Ends, IntervalOptions, find_ends
from jaxmle.inference.quantities import Quantities
from jaxmle.inference.wald import estimate
from jaxmle.report.frames import Columns
from jaxmle.report.results import Result
from jaxmle.report.tables import Table
from jaxmle.selection import Selection


class _HasEnds(Result):
    _ends: Ends

    @property
    def failed(self) -> Any:
        """How many of each dataset's bootstrap replicates had no maximum, and were left out."""
        return self._selection.arrange(self._ends.failed)

    def _failures(self) -> Columns:
        return {"failed": self._ends.failed} if "bootstrap" in self._ends.description else {}

    def _title(self, subject: str = "") -> str:
        return f"{self._selection.problem.model.name}{subject}: {self._ends.description}"


class Intervals(_HasEnds, Mapping[str, tuple[Any, Any]]):
    """(low, high) by parameter name."""

    def __init__(self, selection: Selection, ends: Ends) -> None:
        self._selection, self._ends = selection, ends
        self._low, self._high = (selection.by_name(selection.arrange(side)) for side in ends[:2])

    def __getitem__(self, name: str) -> tuple[Any, Any]:
        return self._low[name], self._high[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._low)

    def __len__(self) -> int:
        return len(self._low)

    def _sides(self) -> dict[str, np.ndarray]:
        return {
            "": self._selection.estimates.params,
            "_low": self._ends.low,
            "_high": self._ends.high,
        }

    def _columns(self) -> Columns:
        return {
            label + suffix: values[:, place]
            for place, label in enumerate(self._selection.solution.labels)
            for suffix, values in self._sides().items()
        } | {**self._failures(), "status": self._selection.estimates.status}

    def _table(self) -> Table:
        if self._selection.shape:
            return self._tabulate(self._title())
        sides = (values[0] for values in self._sides().values())
        rows = list(zip(self._selection.solution.labels, *sides, strict=True))
        return Table(self._title(), ["parameter", "estimate", "low", "high"], rows)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Derived(Result):
    """A function of the parameters. Its own axes, if any, follow the batch's."""

    _selection: Selection
    _quantities: Quantities

    def __post_init__(self) -> None:
        # Now, since a user's function may read variables that change later.
        _ = self._estimates

    @property
    def value(self) -> Any:
        """NaN where the fit failed."""
        return self._arrange(self._estimates[0])

    @property
    def stderr(self) -> Any:
        """By the delta method."""
        return self._arrange(self._estimates[1])

    def confint(
        self, level: float = 0.95, method: str = "wald", **options: Unpack[IntervalOptions]
    ) -> "Interval":
        """(low, high), with the options of `Fit.confint`."""
        self._quantities.rule.require_unchanged(self._selection.problem)
        return Interval(self, find_ends(self._selection, self._quantities, level, method, options))

    @functools.cached_property
    def _estimates(self) -> tuple[np.ndarray, np.ndarray]:
        return estimate(self._selection, self._quantities)

    def _arrange(self, values: np.ndarray) -> Any:
        return self._selection.arrange(values.reshape(len(values), *self._quantities.shape))

    def _inner(self) -> tuple[Columns, tuple[int, ...]]:
        return self._quantities.labels, self._quantities.shape

    def _columns(self) -> Columns:
        values, errors = self._estimates
        return {"value": values, "stderr": errors, "status": self._selection.estimates.status}

    def _table(self) -> Table:
        return self._tabulate(f"{self._selection.problem.model.name} {self._quantities.name}")


class Interval(_HasEnds, tuple[Any, Any]):
    """The pair (low, high) for a derived value."""

    _derived: Derived

    def __new__(cls, derived: Derived, ends: Ends) -> "Interval":
        self = super().__new__(cls, [derived._arrange(side) for side in ends[:2]])
        self._derived, self._selection, self._ends = derived, derived._selection, ends
        return self

    def __getnewargs__(self) -> Any:
        return self._derived, self._ends

    def _inner(self) -> tuple[Columns, tuple[int, ...]]:
        return self._derived._inner()

    def _columns(self) -> Columns:
        known = self._derived._columns()
        ends = {"low": self._ends.low, "high": self._ends.high, **self._failures()}
        return {"value": known["value"], **ends, "status": known["status"]}

    def _table(self) -> Table:
        return self._tabulate(self._title(f" {self._derived._quantities.name}"))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Significance(Result):
    """A test of each dataset. Its values are NaN where a fit failed.

    Attributes:
        message: What to know before trusting the p-values, if anything.
    """

    _selection: Selection
    _name: str
    _values: Columns
    message: str = ""

    @property
    def statistic(self) -> Any:
        return self._get("statistic", np.nan)

    @property
    def pvalue(self) -> Any:
        return self._get("pvalue", np.nan)

    @property
    def df(self) -> Any:
        """The number of restrictions. NaN for goodness of fit."""
        return self._get("df", np.nan)

    @property
    def null_on_edge(self) -> Any:
        """Whether the hypothesis puts a parameter on the edge of its range."""
        return self._get("null_on_edge", False)

    @property
    def failed(self) -> Any:
        """How many simulated datasets could not be refitted, and were left out."""
        return self._get("failed", 0)

    def _get(self, name: str, otherwise: Any) -> Any:
        blank = np.full(len(self._selection.indices), otherwise)
        return self._selection.arrange(self._values.get(name, blank))

    def _columns(self) -> Columns:
        return self._values

    def _table(self) -> Table:
        return self._tabulate(self._name, [self.message])
