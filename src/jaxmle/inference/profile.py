"""Profile-likelihood intervals: where the signed root of the likelihood ratio meets a level.

Each round refits with a pull on the quantity, which gives an exact point of its profile and the
slope there. The root is nearly linear along the link, so two or three rounds are the rule.
"""

import dataclasses

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.batch.verdict import diagnose
from jaxmle.inference.quantities import Quantities, from_link, link_slope, to_link
from jaxmle.inference.refits import from_any_params, requests_for, require_unchanged
from jaxmle.inference.roots import RootSearch
from jaxmle.inference.wald import estimate
from jaxmle.inputs.options import make_controls
from jaxmle.modeling.constraints import Angle
from jaxmle.selection import Selection
from jaxmle.solution import HAS_MAXIMUM
from jaxmle.solve.records import Outcome, Record
from jaxmle.solve.trust_region import newton

_MOST_ROUNDS = 60
_CHUNK_CELLS = 2**21


def profile_ends(selection: Selection, quantities: Quantities, reaches: np.ndarray) -> np.ndarray:
    """For each reach, the value at which the signed root equals it. NaN if it was not found."""
    model = selection.problem.model
    if model.facts.irregular:
        raise ValueError(
            f"{model.name} has a kink or a support edge, where the likelihood ratio has no smooth "
            "profile; use method='bootstrap'."
        )
    require_unchanged(selection)
    refitter = _Refitter(selection, quantities)
    values, errors = estimate(selection, quantities)
    with np.errstate(all="ignore"):
        links = to_link(values, *quantities.limits)
        steps = errors * link_slope(values, *quantities.limits)
    sides = np.sign(reaches)[:, None, None]
    ends = np.broadcast_to(values, (len(reaches), *values.shape)).copy()
    wanted = np.argwhere(~np.isnan(values) & (errors != 0) & (links != sides * np.inf))
    size = max(1, _CHUNK_CELLS // refitter.engine.records.height)
    for first in range(0, len(wanted), size):
        end, dataset, quantity = wanted[first : first + size].T
        limits = quantities.rows[quantity, :2].T
        with np.errstate(all="ignore"):
            found = _find_ends(
                refitter,
                dataset,
                quantity,
                reaches[end],
                links[dataset, quantity],
                steps[dataset, quantity],
            )
            ends[end, dataset, quantity] = from_link(found, *limits)
    return ends


class _Refitter:
    """Fits of the selected datasets, each with a pull on one quantity."""

    def __init__(self, selection: Selection, quantities: Quantities) -> None:
        self.selection, self.rows = selection, quantities.rows
        problem = dataclasses.replace(
            selection.problem,
            optimizer=newton(),
            transform=True,
            trace=False,
            cov="observed",
            target=quantities.rule,
        )
        problem = problem if selection.problem.transform else from_any_params(problem)
        self.engine = Engine(problem, selection.task.datasets)
        self.controls = make_controls(problem, 300, None)._replace(tolerance=1e-6, fallback=1e-5)

    def at_maximum(self, dataset: np.ndarray, quantity: np.ndarray) -> Record:
        selection, indices = self.selection, self.selection.indices[dataset]
        requests = self._requests(indices, 0, 0, quantity)
        request = self.engine.requests.unpack(requests)
        if selection.problem.transform:
            request.point[...] = selection.solution.points[indices]
        else:
            request.params[...] = selection.solution.reached[indices]
        found = self.engine.run(indices, requests, self.controls._replace(max_steps=0))
        return self.engine.records.unpack(found)

    def pull(
        self,
        dataset: np.ndarray,
        quantity: np.ndarray,
        points: np.ndarray,
        centre: np.ndarray,
        stiffness: np.ndarray,
    ) -> Record:
        indices = self.selection.indices[dataset]
        requests = self._requests(indices, centre, stiffness, quantity)
        self.engine.requests.unpack(requests).point[...] = points
        records = self.engine.solve(indices, requests, self.controls)
        diagnose(self.engine, indices, requests, self.controls, records)
        return self.engine.records.unpack(records)

    def _requests(
        self, indices: np.ndarray, centre: object, stiffness: object, quantity: np.ndarray
    ) -> np.ndarray:
        requests = requests_for(self.engine.problem, self.selection, indices)
        pull = self.engine.requests.unpack(requests).pull
        pull[:, 0], pull[:, 1], pull[:, 2:] = centre, stiffness, self.rows[quantity]
        return requests


def _find_ends(
    refitter: _Refitter,
    dataset: np.ndarray,
    quantity: np.ndarray,
    reach: np.ndarray,
    link: np.ndarray,
    error: np.ndarray,
) -> np.ndarray:
    """The link of each end, from its value and standard error at the maximum."""
    selection, side = refitter.selection, np.sign(reach)
    problem, supremum = selection.problem, selection.estimates.loglik[dataset]
    interior = selection.estimates.outcome[dataset] == Outcome.CONVERGED
    origin, points = link.copy(), selection.solution.points[selection.indices[dataset]]
    # An edge has no finite link, and an angle's has no one value.
    has_angle = any(isinstance(each, Angle) for each in problem.model.constraints.values())
    if len(unsure := np.flatnonzero(~interior | has_angle | (not problem.transform))):
        found = refitter.at_maximum(dataset[unsure], quantity[unsure])
        origin[unsure], points[unsure] = found.target, found.point
    # From an edge no gradient leads back, so start afresh, unless components would swap names.
    afresh = not problem.model.facts.components
    points[~interior & afresh] = np.nan

    is_line = np.isinf(refitter.rows[quantity, :2]).all(axis=1)
    search = RootSearch.begin(np.abs(reach), error, origin, is_line)
    distances, left = np.full(len(side), np.nan), np.flatnonzero(np.isfinite(origin))
    search = search.keep(left)
    for _ in range(_MOST_ROUNDS):
        if not len(left):
            break
        centre, stiffness = search.pull()
        found = refitter.pull(
            dataset[left],
            quantity[left],
            points[left],
            origin[left] + side[left] * centre,
            stiffness,
        )
        fitted, converged = (
            HAS_MAXIMUM[found.outcome.astype(int)],
            found.outcome == Outcome.CONVERGED,
        )
        here = np.where(fitted, side[left] * (found.target - origin[left]), np.nan)
        force = stiffness * (centre - here)
        deviance = 2 * (supremum[left] - found.loglik) - force**2 / stiffness
        search, distances[left], done = search.advance(here, np.sqrt(np.fmax(deviance, 0)), force)
        points[left[converged]] = found.point[converged]
        points[left[fitted & ~converged & afresh]] = np.nan
        left, search = left[~done], search.keep(~done)
    return np.where(interior, link, origin) + side * distances
