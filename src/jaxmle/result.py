"""`Fit`, the result of fitting one dataset or many."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmle.modeling.models import Model
from jaxmle.report.summary import summarize_many, summarize_one
from jaxmle.report.tables import PrintsAsTable, Table
from jaxmle.solution import Estimates, Solution
from jaxmle.solve.records import Outcome


class FitWarning(UserWarning):
    """A fit ended somewhere other than at a certified interior maximum."""


class ByName(Mapping[str, Any]):
    """A read-only mapping from parameter names to values."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(f"{name!r} is not among the parameters {', '.join(self._values)}.")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr({name: value if value.ndim else value.item() for name, value in self.items()})


class Trace(NamedTuple):
    """The optimizer's path. The axis of steps follows the batch's, with the start at index 0."""

    params: ByName
    loglik: np.ndarray
    score: ByName


def _frozen(value: Any) -> Any:
    """A read-only array, or a NumPy scalar if it has no axes."""
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view[()]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(PrintsAsTable):
    """Estimates for one dataset or a batch. Each value has the batch's leading axes.

    Index a batch as you would an array: `fits[3]`, `fits[~fits.converged]`.
    """

    _solution: Solution
    _positions: np.ndarray | None = None  # among the solution's datasets; None for all

    @property
    def model(self) -> Model:
        return self._solution.problem.model

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch's axes: () for one dataset."""
        return (
            self._solution.task.datasets.shape if self._positions is None else self._positions.shape
        )

    @functools.cached_property
    def params(self) -> ByName:
        """The estimates, with any fixed values."""
        return self._by_name(self._estimates.params)

    @functools.cached_property
    def stderr(self) -> ByName:
        """Standard errors from the observed information: 0 if fixed, NaN on an edge."""
        return self._by_name(self._estimates.stderr)

    @functools.cached_property
    def score(self) -> ByName:
        """The partial derivatives of the log-likelihood at `params`."""
        return self._by_name(self._estimates.score)

    @functools.cached_property
    def at_boundary(self) -> ByName:
        """Whether each estimate lies on an edge."""
        return self._by_name(self._estimates.at_boundary)

    @property
    def cov(self) -> Any:
        """The covariance of the estimates, in the order of `params`, with arrays flattened."""
        return self._estimates.cov

    @property
    def loglik(self) -> Any:
        """The log-likelihood, with all its constants."""
        return self._estimates.loglik

    @property
    def aic(self) -> Any:
        return self._estimates.aic

    @property
    def bic(self) -> Any:
        return self._estimates.bic

    @property
    def nobs(self) -> Any:
        """The number of observations used, or the sum of their weights."""
        return self._estimates.nobs

    @property
    def steps(self) -> Any:
        """How many updates the optimizer made from the winning start."""
        return self._estimates.steps

    @functools.cached_property
    def status(self) -> Any:
        """One of "converged", "boundary", "unbounded", "not_identified", "not_converged",
        "no_data" and "invalid_data"."""
        status = self._estimates.status
        return _frozen(status) if self.shape else str(status)

    @property
    def converged(self) -> Any:
        """Whether the status is "converged"."""
        converged = self._estimates.outcome == Outcome.CONVERGED
        return converged if self.shape else bool(converged)

    @functools.cached_property
    def message(self) -> Any:
        """The cause of the status, and a remedy if it needs one."""
        indices, converged = self._indices.ravel(), np.ravel(self.converged)
        messages = np.empty(len(indices), object)
        messages[~converged] = [self._solution.message(index) for index in indices[~converged]]
        if converged.any():
            messages[converged] = self._solution.message(indices[converged][0])
        return _frozen(messages.reshape(self.shape))

    @functools.cached_property
    def trace(self) -> Trace | None:
        """The path, if fitted with `trace=True`. A short path in a batch repeats its end."""
        if self._solution.paths is None:
            return None
        paths = self._select(self._solution.paths)[..., : np.max(self.steps, initial=0) + 1, :]
        size = self._solution.problem.size
        return Trace(
            self._by_name(paths[..., :size]),
            paths[..., size],
            self._by_name(paths[..., size + 1 :]),
        )

    def __len__(self) -> int:
        self._require_batch()
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> "Fit":
        self._require_batch()
        return Fit(self._solution, np.asarray(self._indices[key]))

    def __iter__(self) -> Iterator["Fit"]:
        return (self[index] for index in range(len(self)))

    def _require_batch(self) -> None:
        if not self.shape:
            raise TypeError("This is a single fit, not a batch; its estimates are in .params.")

    @functools.cached_property
    def _indices(self) -> np.ndarray:
        if self._positions is not None:
            return self._positions
        return np.arange(self._solution.task.datasets.count).reshape(self.shape)

    def _select(self, array: np.ndarray) -> Any:
        """The solution's arrays are read-only, and so are their views."""
        if self._positions is None:
            return array.reshape(self.shape + array.shape[1:]) if self.shape else array[0]
        return _frozen(array[self._positions])

    @functools.cached_property
    def _estimates(self) -> Estimates:
        return Estimates._make(map(self._select, self._solution.estimates))

    def _by_name(self, array: np.ndarray) -> ByName:
        return ByName(
            {
                name: array[..., place].reshape(array.shape[:-1] + constraint.shape)[()]
                for name, constraint, place, _ in self._solution.problem.entries
            }
        )

    def _table(self) -> Table:
        solution = self._solution
        if self.shape:
            return summarize_many(self.model, solution.labels, self._estimates)
        return summarize_one(
            self.model, solution.labels, solution.task.held, self._estimates, self.message
        )
