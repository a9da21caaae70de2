"""What every refit of a solution shares."""

import dataclasses
from typing import Any

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.inputs.models import check_model
from jaxmle.selection import Selection
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Outcome, request_packing


def from_any_params(problem: Problem, **changes: Any) -> Problem:
    """The problem for a search that is given every parameter's start."""
    predictors = tuple(
        dataclasses.replace(each, started=(True,) * len(each.terms)) for each in problem.predictors
    )
    return dataclasses.replace(problem, predictors=predictors, **changes)


def requests_for(problem: Problem, selection: Selection, indices: np.ndarray) -> np.ndarray:
    """The requests of these datasets of the solution, packed for a variant of its problem."""
    original = selection.task.requests[:, indices]
    requests = np.zeros((request_packing(problem).height, len(indices)))
    requests[: len(original)] = original
    return requests


def loglik_at(selection: Selection, params: np.ndarray) -> np.ndarray:
    """The log-likelihood of one dataset at each row of `params`."""
    problem = from_any_params(selection.problem, trace=False)
    engine, indices = (
        Engine(problem, selection.task.datasets),
        selection.indices.repeat(len(params)),
    )
    requests = requests_for(problem, selection, indices)
    request = engine.requests.unpack(requests)
    request.params[...], request.bounds[...] = params, np.nan
    request.held[...] = 1
    controls = selection.task.controls._replace(max_steps=0)
    return engine.records.unpack(engine.run(indices, requests, controls)).loglik


def require_unchanged(selection: Selection) -> None:
    """A fit only refers to its data, so see that they still give the same likelihood."""
    task, problem, found = selection.task, selection.problem, selection.estimates
    if task.datasets.lazy and problem.model.facts.series:
        raise ValueError("This needs the series in memory; load those of interest and fit again.")
    by_row = [*task.designs, *problem.offsets]
    if check_model(problem.model, task.datasets, by_row) != problem.fingerprint:
        raise ValueError(f"A value that {problem.model.name} reads has changed; fit it again.")
    usable = found.has_maximum
    indices, engine = selection.indices[usable], Engine(problem, task.datasets)
    requests = requests_for(problem, selection, indices)
    engine.requests.unpack(requests).point[...] = selection.solution.points[indices]
    now = engine.records.unpack(engine.run(indices, requests, task.controls._replace(max_steps=0)))
    loglik = found.loglik[usable]
    # A supremum lies a little above the point where the search stopped.
    slack = np.where(found.outcome[usable] == Outcome.CONVERGED, 1e-9, 2e-4) + 1e-12 * abs(loglik)
    if not ((abs(now.loglik - loglik) <= slack) & (now.nobs == found.nobs[usable])).all():
        raise ValueError("The data have changed since this fit was made; fit them again.")
