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
from jaxmle.inference.wald import estimate
from jaxmle.inputs.options import make_controls
from jaxmle.modeling.constraints import Angle
from jaxmle.selection import Selection
from jaxmle.solution import HAS_MAXIMUM
from jaxmle.solve.records import Outcome, Record
from jaxmle.solve.trust_region import newton

_MOST_ROUNDS = 60
# The last correction is a Newton step, whose error is about the square of this.
_CLOSE = 5e-4
# The pull's curvature as a multiple of the profile's. A stiffer one makes a narrow valley.
_STIFFNESS = 10.0
_GROWTH = 4.0
# An end beyond this along a log or logit, or this many first steps along a line, is the edge.
_FAR_LINK, _FAR_LINE = 150.0, 1e13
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
            search = _Search(refitter, dataset, quantity, reaches[end])
            found = search.run(links[dataset, quantity], steps[dataset, quantity])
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


@dataclasses.dataclass(frozen=True)
class _Search:
    """Many ends at once. Distances run outwards from the maximum, along the quantity's link."""

    refitter: _Refitter
    dataset: np.ndarray
    quantity: np.ndarray
    reach: np.ndarray

    def run(self, link: np.ndarray, error: np.ndarray) -> np.ndarray:
        """The link of each end, from its value and standard error at the maximum."""
        refitter, selection = self.refitter, self.refitter.selection
        side, level = np.sign(self.reach), np.abs(self.reach)
        supremum = selection.estimates.loglik[self.dataset]
        interior = selection.estimates.outcome[self.dataset] == Outcome.CONVERGED
        points = selection.solution.points[selection.indices[self.dataset]]
        origin = link.copy()
        # An edge has no finite link, and an angle's has no one value.
        unsure = np.flatnonzero(
            ~interior | (not selection.problem.transform) | _has_angle(selection)
        )
        if len(unsure):
            found = refitter.at_maximum(self.dataset[unsure], self.quantity[unsure])
            origin[unsure], points[unsure] = found.target, found.point
        # From an edge no gradient leads back, so start afresh. Components would swap names.
        afresh = not selection.problem.model.facts.components
        points[~interior & afresh] = np.nan

        is_line = np.isinf(refitter.rows[self.quantity, :2]).all(axis=1)
        guess = np.where(is_line & (origin != 0), np.abs(origin) / 8, 1.0)
        error = np.where((error > 0) & (error < np.inf), error, guess)
        error = np.where(is_line, error, np.minimum(error, 2))
        far = np.where(is_line, _FAR_LINE * error, _FAR_LINK)
        ends = np.full(len(side), np.nan)
        # The last point found, the bracket around the end, and the next distance to try.
        distance, root, slope = np.zeros_like(ends), np.zeros_like(ends), 1 / error
        inside, outside, aim = np.zeros_like(ends), np.full_like(ends, np.inf), level * error
        crossed = np.zeros(len(ends), bool)

        left = np.flatnonzero(np.isfinite(origin))
        for _ in range(_MOST_ROUNDS):
            if not len(left):
                break
            step, rate = aim[left] - distance[left], np.maximum(slope[left], 0)
            stiffness = _STIFFNESS * np.maximum(rate, np.maximum(level[left], 1) / aim[left]) ** 2
            expected = np.clip(root[left] + rate * step, 0, level[left]) * rate
            centre = aim[left] + expected / stiffness
            found = refitter.pull(
                self.dataset[left],
                self.quantity[left],
                points[left],
                origin[left] + side[left] * centre,
                stiffness,
            )
            fitted = HAS_MAXIMUM[found.outcome.astype(int)]
            here = side[left] * (found.target - origin[left])
            force = stiffness * (centre - here)
            height = np.sqrt(np.fmax(2 * (supremum[left] - found.loglik) - force**2 / stiffness, 0))
            rate = np.where(height > 1e-3, force / height, 0)
            short = level[left] - height

            below = fitted & (short > 0)
            met = fitted & (np.abs(short) < _CLOSE * np.minimum(level[left], 1)) & (rate > 0)
            moved = here - distance[left]
            blocked = below & (step > 0) & (np.abs(moved) < 1e-6 * step) & (force > 0)
            levelled = (
                (here > 2 * distance[left]) & (abs(height - root[left]) < 1e-7) & (height > 0.01)
            )
            endless = below & np.isinf(outside[left]) & (levelled | (here > far[left]))
            inside[left] = np.where(below, np.maximum(here, inside[left]), inside[left])
            outside[left] = np.where(below, outside[left], np.where(fitted, here, aim[left]))
            crossed[left] = np.where(below, crossed[left], fitted)
            # A profile that jumps between two maxima has no point at the level itself.
            closed = outside[left] - inside[left] < 1e-9 * inside[left]
            ends[left] = np.select(
                [met, blocked, endless, closed & crossed[left]],
                [here + short / rate, here, np.inf, inside[left]],
                np.nan,
            )

            # Newton's step, bent by the cubic through this point and the last.
            bend = (
                2 * (rate - (height - root[left]) / moved)
                + (slope[left] - (height - root[left]) / moved)
            ) / moved
            newton_step = short / rate
            bent = newton_step / (1 + np.clip(np.nan_to_num(bend * newton_step / rate), -0.3, 0.3))
            proposal = np.where(fitted, here + bent, np.nan)
            ceiling = np.minimum(outside[left], _GROWTH * np.maximum(inside[left], aim[left]))
            fallback = np.where(
                np.isinf(outside[left]), ceiling, (inside[left] + outside[left]) / 2
            )
            aim[left] = np.where(
                (proposal > inside[left]) & (proposal < ceiling), proposal, fallback
            )

            kept = left[fitted]
            distance[kept], root[kept], slope[kept] = here[fitted], height[fitted], rate[fitted]
            converged = found.outcome == Outcome.CONVERGED
            points[left[converged]] = found.point[converged]
            points[left[fitted & ~converged & afresh]] = np.nan
            # A refit that failed may only have had too far to go, so the way there stays open.
            reopened = below & ~crossed[left] & (outside[left] - inside[left] < 0.1 * inside[left])
            outside[left[reopened]] = np.inf
            left = left[~(met | blocked | endless | closed)]
        return np.where(interior, link, origin) + side * ends


def _has_angle(selection: Selection) -> bool:
    return any(isinstance(each, Angle) for each in selection.problem.model.constraints.values())
