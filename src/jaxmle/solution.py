"""The engine's records as the numbers that users see."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.batch.ordering import sort_components
from jaxmle.batch.search import maximize
from jaxmle.inputs.task import Task
from jaxmle.report.statuses import STATUSES, describe, describe_invalid_row
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Outcome, Record

HAS_MAXIMUM = np.isin(list(Outcome), [Outcome.CONVERGED, Outcome.BOUNDARY, Outcome.NOT_IDENTIFIED])
_HAS_VALUES = HAS_MAXIMUM | (STATUSES == "not_converged")


class Estimates(NamedTuple):
    """Arrays with the datasets first. Those of parameters end in the axis of `params`."""

    outcome: Any
    params: Any
    stderr: Any
    score: Any
    at_boundary: Any
    cov: Any
    loglik: Any
    dimension: Any
    nobs: Any
    dropped: Any
    bad_row: Any
    steps: Any

    @property
    def status(self) -> Any:
        return STATUSES[self.outcome]

    @property
    def has_maximum(self) -> Any:
        return HAS_MAXIMUM[self.outcome]

    @property
    def aic(self) -> Any:
        return 2 * (self.dimension - self.loglik)

    @property
    def bic(self) -> Any:
        return self.dimension * np.log(np.where(self.nobs > 0, self.nobs, np.nan)) - 2 * self.loglik


@dataclasses.dataclass(frozen=True)
class Solution:
    """One call's answers, with what they were computed from.

    Attributes:
        points: Where each search ended, in unconstrained numbers.
        reached: `params` there. They are finite even where the verdict is an edge.
        paths: If traced, `params`, `loglik` and `score` side by side, by dataset and step.
    """

    task: Task
    estimates: Estimates
    points: np.ndarray
    reached: np.ndarray
    paths: np.ndarray | None

    @property
    def problem(self) -> Problem:
        return self.task.problem

    def __post_init__(self) -> None:
        for array in (*self.estimates, self.paths):
            if array is not None:
                array.setflags(write=False)

    @property
    def labels(self) -> list[str]:
        """A name for each entry of `params`, such as "mu" or "cov[0,1]"."""
        return [
            f"{name}[{','.join(map(str, index))}]" if index else name
            for name, constraint, *_ in self.problem.entries
            for index in np.ndindex(constraint.shape)
        ]

    def message(self, index: int) -> str:
        found, model = self.estimates, self.problem.model
        if found.bad_row[index] >= 0:
            return describe_invalid_row(model, self.task.datasets, index, found.bad_row[index])
        entries = list(zip(self.labels, found.params[index], found.at_boundary[index], strict=True))
        return describe(
            model,
            Outcome(found.outcome[index]),
            found.steps[index],
            {label: value for label, value, on_edge in entries if on_edge},
            [label for label, value, _ in entries if math.isnan(value)],
        )


def solve(task: Task) -> Solution:
    engine = Engine(task.problem, task.datasets)
    records, paths = maximize(engine, task.requests, task.controls, task.strategy), None
    record = engine.records.unpack(records)
    if task.problem.trace:
        replays = np.array(task.requests)
        replay = engine.requests.unpack(replays)
        replay.point[...], replay.attempt[...] = record.start, record.attempt
        paths = engine.trace(replays, task.controls, record.steps.astype(int))
    sort_components(engine, task.requests, task.held, records, paths)
    if task.fixed:
        values = engine.requests.unpack(task.requests).params[:, task.held]
        record.params[:, task.held] = values
        record.outcome[np.isnan(values).any(axis=1)] = Outcome.INVALID_DATA
    estimates = _make_estimates(task, record)
    reached, stalled = estimates.params, np.flatnonzero(estimates.outcome != Outcome.CONVERGED)
    if len(stalled):
        reached = np.array(reached)
        reached[stalled] = np.where(
            estimates.has_maximum[stalled, None], record.reached[stalled], np.nan
        )
    return Solution(task, estimates, np.array(record.point), reached, paths)


def _make_estimates(task: Task, record: Record) -> Estimates:
    """Blank whatever a fit's outcome does not vouch for."""
    held, datasets = task.held, task.datasets
    trimmed = 0 if datasets.trimmed is None else datasets.trimmed.sum(axis=0)
    outcome = record.outcome.astype(np.int8)
    params, score, cov, loglik = (
        np.array(field) for field in (record.params, record.score, record.cov, record.loglik)
    )
    edge = record.edge != 0
    failed = np.flatnonzero(outcome != Outcome.CONVERGED)
    if len(failed):
        blank, unsure = (failed[~table[outcome[failed]]] for table in (_HAS_VALUES, HAS_MAXIMUM))
        params[blank] = score[blank] = loglik[blank] = cov[unsure] = np.nan
        edge[unsure] = False
        cov[failed] = np.where(edge[failed, :, None] | edge[failed, None, :], np.nan, cov[failed])
        score[failed] = np.where(np.isfinite(score[failed]), score[failed], np.nan)
    if held.any():
        cov[HAS_MAXIMUM[outcome][:, None, None] & (held[:, None] | held)] = 0
    return Estimates(
        outcome=outcome,
        params=params,
        stderr=np.sqrt(np.diagonal(cov, axis1=1, axis2=2)),
        score=score,
        at_boundary=edge,
        cov=cov,
        loglik=loglik,
        dimension=task.dimension - record.redundant,
        nobs=np.array(record.nobs),
        dropped=np.where(record.rows < 0, 0, datasets.lengths - record.rows.astype(int)) + trimmed,
        bad_row=record.bad_row.astype(int),
        steps=record.steps.astype(int),
    )
