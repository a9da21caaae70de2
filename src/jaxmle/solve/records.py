"""What goes into one fit and what comes out, each packed as a column of numbers.

One matrix each way keeps a call into compiled code cheap, and a dataset's result can be moved
by copying one column.
"""

import enum
import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmle.solve.problem import Problem


class Outcome(enum.IntEnum):
    """How a fit ended. Several outcomes share a public status."""

    UNFINISHED = 0
    CONVERGED = enum.auto()
    BOUNDARY = enum.auto()
    NOT_IDENTIFIED = enum.auto()
    UNBOUNDED = enum.auto()
    DEGENERATE = enum.auto()
    STALLED = enum.auto()
    OUT_OF_STEPS = enum.auto()
    DIVERGED = enum.auto()
    OUT_OF_RANGE = enum.auto()
    BAD_START = enum.auto()
    NO_DATA = enum.auto()
    INVALID_DATA = enum.auto()


class Controls(NamedTuple):
    """Settings that all datasets of a call share.

    Attributes:
        tolerance: The Newton step, in standard errors, at which the loop stops.
        fallback: The step that it accepts once no more progress comes.
        level: The step below which a search that is not settling counts as stalled.
        quorum: A block stops when fewer of its datasets than this are still running.
        trace_from: The first step of the recorded window.
    """

    max_steps: Any
    tolerance: Any
    fallback: Any
    level: Any
    quorum: Any = 1
    trace_from: Any = 0


class Request(NamedTuple):
    """Where one dataset starts. NaN leaves an entry to the line below.

    Attributes:
        point: A start in unconstrained numbers.
        params: A start in the user's terms, or a held value.
        attempt: Which of the model's own starts to take.
        held: 1 for each entry of `point` that stays put.
        bounds: The lower and upper bound on each of `params`, or nothing.
        pull: With a target: a centre, a stiffness and the target's row. The likelihood is then
            penalised by stiffness * (target - centre)**2 / 2.
    """

    point: Any
    params: Any
    attempt: Any
    held: Any
    bounds: Any
    pull: Any = None


class Record(NamedTuple):
    """One dataset's result, and the evidence that a verdict needs.

    Attributes:
        rows: How many rows were not missing.
        bad_row: The position of the first invalid row.
        redundant: How many directions are flat with no edge to explain it.
        edge: 1 for each entry of `params` that lies on an edge.
        attempt, start: Which of the model's starts set the units, and where the loop began.
        target: The problem's target, on its link scale.
        reached: `params` as the search left them, before a verdict moved any to an edge.
        meat: For a robust covariance, the sum of the scores' outer products, in `point`.
        reference: The model's own start, moved off any edge.
        neutral: The point where every parameter is 0 or 1 in the units of the data.
        unit: A sizeable step in each entry of `point`.
        free: 1 for each entry that is neither held nor against a bound.
        gradient, hessian: Of the negative log-likelihood, in `point`.
        jacobian: Of `params`, in `point`.
    """

    outcome: Any
    steps: Any
    nobs: Any
    rows: Any
    bad_row: Any
    redundant: Any
    loglik: Any
    params: Any
    score: Any
    edge: Any
    cov: Any
    attempt: Any
    start: Any
    unit: Any
    point: Any
    target: Any
    # The rest is kept only for fits that did not converge.
    reached: Any
    meat: Any
    reference: Any
    neutral: Any
    free: Any
    gradient: Any
    hessian: Any
    jacobian: Any


class Packing:
    """Where each field of a `Request` or `Record` lies in its column."""

    def __init__(self, kind: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.places: dict[str, tuple[slice, tuple[int, ...]]] = {}
        self.height = 0
        for name in kind._fields:
            shape = shapes.get(name, ())
            self.places[name] = slice(self.height, self.height + math.prod(shape)), shape
            self.height += math.prod(shape)

    def pack(self, fields: tuple[Any, ...]) -> Array:
        return jnp.concatenate([jnp.ravel(jnp.asarray(field, float)) for field in fields])

    def unpack(self, packed: Any) -> Any:
        """The fields of one column. For a NumPy matrix, writable views with the datasets first."""
        return _Fields(self, packed.T)


class _Fields:
    """Makes each view when it is first asked for. Making them all would slow a small fit."""

    def __init__(self, packing: Packing, columns: Any) -> None:
        self._packing, self._columns = packing, columns

    def __getattr__(self, name: str) -> Any:
        place, shape = self._packing.places[name]
        setattr(self, name, self._columns[..., place].reshape(self._columns.shape[:-1] + shape))
        return getattr(self, name)


def request_packing(problem: Problem) -> Packing:
    return _packings(problem)[0]


def record_packing(problem: Problem) -> Packing:
    return _packings(problem)[1]


@functools.lru_cache(maxsize=256)
def _packings(problem: Problem) -> tuple[Packing, Packing]:
    size, dimension = problem.size, problem.dimension
    like_point = ("point", "held", "start", "reference", "neutral", "unit", "free", "gradient")
    shapes = {
        **dict.fromkeys(("params", "score", "edge", "reached"), (size,)),
        **dict.fromkeys(like_point, (dimension,)),
        "bounds": (2 * problem.bounded, size),
        "pull": (2 + problem.target.width if problem.target else 0,),
        "cov": (size, size),
        "meat": (dimension * (problem.cov != "observed"), dimension),
        "hessian": (dimension, dimension),
        "jacobian": (size, dimension),
    }
    return Packing(Request, shapes), Packing(Record, shapes)
