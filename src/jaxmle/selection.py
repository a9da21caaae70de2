"""Some datasets of a solution, arranged as the caller indexed them."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxmle.inputs.task import Task
from jaxmle.solution import Estimates, Solution
from jaxmle.solve.problem import Problem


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


def frozen(value: Any) -> Any:
    """A read-only array, or a NumPy scalar if it has no axes."""
    view = np.asarray(value).view()
    view.flags.writeable = False
    return view[()]


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """`positions` are among the solution's datasets. None means all, in the batch's own shape."""

    solution: Solution
    positions: np.ndarray | None = None

    @property
    def task(self) -> Task:
        return self.solution.task

    @property
    def problem(self) -> Problem:
        return self.solution.problem

    @property
    def shape(self) -> tuple[int, ...]:
        return self.task.datasets.shape if self.positions is None else self.positions.shape

    @functools.cached_property
    def indices(self) -> np.ndarray:
        """The positions, flat."""
        if self.positions is None:
            return np.arange(self.task.datasets.count)
        return self.positions.ravel()

    @property
    def estimates(self) -> Estimates:
        """With one leading axis."""
        return self.solution.estimates if self.positions is None else self._chosen

    @functools.cached_property
    def _chosen(self) -> Estimates:
        return Estimates._make(map(self.take, self.solution.estimates))

    def take(self, array: np.ndarray) -> np.ndarray:
        """From one value for each of the solution's datasets, those of the selection, flat."""
        return array if self.positions is None else array[self.indices]

    def arrange(self, array: np.ndarray) -> Any:
        """One leading axis as the selection's axes."""
        return frozen(array.reshape(self.shape + array.shape[1:]))

    def by_name(self, array: np.ndarray) -> ByName:
        """Split a last axis that follows `params`."""
        return ByName(
            {
                name: array[..., place].reshape(array.shape[:-1] + constraint.shape)[()]
                for name, constraint, place, _ in self.problem.entries
            }
        )

    def narrow(self, key: Any) -> "Selection":
        return Selection(self.solution, np.asarray(self.indices.reshape(self.shape)[key]))
