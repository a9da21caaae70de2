"""Say why fits stalled: at an edge, on a flat ridge, or on the way to infinity.

The curvature names the suspect directions, and further evaluations along them decide. Nothing
here knows one model from another. Without such evidence a fit stays `STALLED`.
"""

import dataclasses

import numpy as np

from jaxmle.batch.curvature import Curvature, examine
from jaxmle.batch.engine import Engine
from jaxmle.solve.certificate import EPSILON
from jaxmle.solve.records import Controls, Outcome, Record

# A change in log-likelihood beyond these, and beyond what the fit had left, is real.
_FALL, _RISE = 1e-7, 1e-5
_PROFILE_STEPS = 200
# Along a link: within the range of `exp`, and then as good as infinite.
_FAR = (500, 1e6)


@dataclasses.dataclass(frozen=True)
class _Prober:
    """Evaluates stalled fits elsewhere. `which` holds positions among those fits."""

    engine: Engine
    indices: np.ndarray
    requests: np.ndarray
    controls: Controls
    record: Record
    curvature: Curvature

    def change(
        self, which: np.ndarray, points: np.ndarray, hold: np.ndarray | None = None
    ) -> np.ndarray:
        """The change in log-likelihood at `points`, or -inf where there is none.

        With `hold`, a coordinate of each, the others are refitted: that is the profile.
        """
        requests = self.requests[:, which].copy()
        request = self.engine.requests.unpack(requests)
        request.point[...] = points
        if hold is not None:
            request.held[np.arange(len(which)), hold] = 1
        controls = self.controls._replace(max_steps=0 if hold is None else _PROFILE_STEPS)
        found = self.engine.records.unpack(
            self.engine.solve(self.indices[which], requests, controls)
        )
        return np.nan_to_num(found.loglik - self.record.loglik[which], nan=-np.inf, neginf=-np.inf)

    def trend(
        self, which: np.ndarray, points: np.ndarray, hold: np.ndarray | None = None
    ) -> np.ndarray:
        """-1, 0 or 1 as the log-likelihood falls, stays level or rises."""
        change = self.change(which, points, hold)
        slack = 10 * self.curvature.gain[which] + 1e-12 * np.abs(self.record.loglik[which])
        return (change > _RISE + slack).astype(int) - (change < -_FALL - slack)


def diagnose(
    engine: Engine,
    indices: np.ndarray,
    requests: np.ndarray,
    controls: Controls,
    records: np.ndarray,
) -> None:
    """Give a verdict to the stalled fits among `records`, in place."""
    _explain_stalls(engine, indices, requests, controls, records)
    _doubt_low_spikes(engine, indices, requests, controls, records)


def _doubt_low_spikes(
    engine: Engine,
    indices: np.ndarray,
    requests: np.ndarray,
    controls: Controls,
    records: np.ndarray,
) -> None:
    """A far start can strand a fit in a thin valley. It is no spike if the default beats it."""
    record = engine.records.unpack(records)
    which = np.flatnonzero(record.outcome == Outcome.UNBOUNDED)
    which = which[(record.start[which] != record.reference[which]).any(axis=1)]
    if len(which):
        at_home = requests[:, which].copy()
        request = engine.requests.unpack(at_home)
        request.point[...] = np.where(
            record.free[which] != 0, record.reference[which], record.point[which]
        )
        found = engine.records.unpack(
            engine.solve(indices[which], at_home, controls._replace(max_steps=0))
        )
        record.outcome[which[found.loglik > record.loglik[which]]] = Outcome.STALLED


def _explain_stalls(
    engine: Engine,
    indices: np.ndarray,
    requests: np.ndarray,
    controls: Controls,
    records: np.ndarray,
) -> None:
    stalled = np.flatnonzero(engine.records.unpack(records).outcome == Outcome.STALLED)
    if not len(stalled):
        return
    part = records[:, stalled].copy()
    record = engine.records.unpack(part)
    with np.errstate(all="ignore"):
        curvature = examine(record, engine.problem.has_unit)
        prober = _Prober(
            engine, indices[stalled], requests[:, stalled], controls, record, curvature
        )
        along_axes, flat_axes, axes_explained = _probe_axes(prober)
        along_ridges, ridges_explained = _probe_ridges(prober)
        is_flat = flat_axes.any(axis=1) | curvature.ridges.any(axis=(1, 2))
        explained = curvature.level & axes_explained & ridges_explained & is_flat
        unbounded = ~explained & (_meets_wall(prober) | _climbs_ridge(prober))
        _conclude(prober, explained, along_axes + along_ridges, flat_axes)
    record.outcome[unbounded] = Outcome.UNBOUNDED
    records[:, stalled] = part


def _probe_axes(prober: _Prober) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move each level coordinate back towards the start, one at a time.

    If the likelihood then falls, that coordinate is at an edge. If not, it is undetermined, and
    stays back while the earlier ones are tried. Gives the direction to the edges, the axes of
    either kind, and whether no probe rose.
    """
    record, curvature = prober.record, prober.curvature
    axes = curvature.axes & curvature.level[:, None]
    travel = record.point - record.reference
    # Two coordinates can share one limit between them, so each is sent far enough to do it alone.
    base = record.point + axes * travel
    direction, explained = np.zeros_like(travel), np.ones(len(axes), bool)
    # Coordinates that must run together, as under separation, each fall both ways alone.
    together = np.asarray(axes.sum(axis=1) > 1)
    together[together] = prober.trend(np.flatnonzero(together), base[together]) == 0
    # The way on may need the ridges too.
    which = np.flatnonzero(axes.any(axis=1) & curvature.ridges.any(axis=(1, 2)))
    onward = (base + _ridge_travel(prober) * curvature.unit)[which]
    joins = prober.trend(which, onward) == 0
    base[which[joins]], together[which[joins]] = onward[joins], True
    for axis in np.flatnonzero(axes.any(axis=0))[::-1]:
        which = np.flatnonzero(axes[:, axis])
        home, stride = record.reference[which, axis], 4 * curvature.unit[which, axis]
        stops = np.stack([home - stride, home, home + stride, record.neutral[which, axis]])
        points = np.tile(base[which], (len(stops), 1))
        points[:, axis] = stops.ravel()
        trend = prober.trend(np.tile(which, len(stops)), points).reshape(stops.shape)
        falls_below = ((trend < 0) & (stops < record.point[which, axis])).any(axis=0)
        falls_above = ((trend < 0) & (stops > record.point[which, axis])).any(axis=0)
        both_ways = falls_below & falls_above
        side = np.where(both_ways, np.sign(travel[which, axis]), falls_below * 1 - falls_above)
        direction[which, axis] = side * np.maximum(
            np.abs(travel[which, axis]) / curvature.unit[which, axis], 1
        )
        base[which, axis] = np.where(falls_below | falls_above, base[which, axis], home)
        # The earlier axes are judged at this edge itself, if the likelihood can be had there.
        more = (side != 0) & axes[which, :axis].any(axis=1) & prober.engine.problem.has_unit[axis]
        for far in _FAR:
            pushed = base[which]
            pushed[:, axis] += far * side
            more[more] = prober.trend(which[more], pushed[more]) == 0
            base[which[more]] = pushed[more]
        explained[which] &= (trend <= 0).all(axis=0) & (together[which] | ~both_ways)
    return direction, axes, explained


def _ridge_travel(prober: _Prober) -> np.ndarray:
    """The part of the way from the model's own start that lies along ridges, in units."""
    travel = (prober.record.point - prober.record.reference) / prober.curvature.unit
    return np.einsum("fij,fj->fi", prober.curvature.projector, travel)


def _probe_ridges(prober: _Prober) -> tuple[np.ndarray, np.ndarray]:
    """Give the direction of a ridge that leads to an edge, and whether each ridge is explained.

    A ridge that rose to its end leads to an edge. One that is level both ways is undetermined.
    """
    record, curvature = prober.record, prober.curvature
    unit, travel = curvature.unit, _ridge_travel(prober)
    to_edge, explained = np.zeros(len(travel), bool), np.ones(len(travel), bool)

    def moved(which: np.ndarray, moves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        points = [record.point[which] + move * unit[which] for move in moves]
        return np.tile(which, len(moves)), np.concatenate(points)

    # The fall must be large: a short tangent to a curved, level ridge falls a little too.
    which = np.flatnonzero(curvature.level & curvature.ridges.any(axis=(1, 2)))
    falls = prober.change(*moved(which, [-travel[which]])) < -1e-3
    to_edge[which] = falls & (prober.trend(*moved(which, [travel[which] / 4])) == 0)

    # A straight line leaves a curved ridge, so follow the rest by their profile.
    which = which[~to_edge[which]]
    far = np.abs(travel[which]).max(axis=1, keepdims=True, initial=0)
    heading = np.where(far > 0.2, travel[which], curvature.ridges[which].sum(axis=2))
    heading /= np.abs(heading).max(axis=1, keepdims=True, initial=0)
    moves = [-0.7 * far * heading, -0.1 * heading, 0.1 * heading]
    lead = np.tile(np.abs(heading).argmax(axis=1), 3)
    home, behind, ahead = prober.trend(*moved(which, moves), lead).reshape(3, -1)
    # A fit on a level ridge has nothing left to gain, and one on its way to an edge still has.
    to_edge[which] = (home < 0) & (ahead == 0) & (curvature.gain[which] > 1e-16)
    at_rest = (home == 0) | (curvature.gain[which] < 1e-20)
    explained[which] = to_edge[which] | (at_rest & (behind == 0) & (ahead == 0))
    return travel * to_edge[:, None], explained


def _meets_wall(prober: _Prober) -> np.ndarray:
    """Whether the likelihood is climbing a spike whose foot is the edge of the support."""
    record = prober.record
    spacing = (
        EPSILON * np.maximum(np.abs(record.point), prober.engine.problem.has_unit) * record.free
    )
    sharpness = (np.abs(np.diagonal(record.hessian, axis1=1, axis2=2)) * spacing**2).sum(axis=1)
    slope = np.abs(record.gradient * spacing).sum(axis=1)
    found = (sharpness > 1e-10) & (slope > 1e-6) & (record.loglik > -1e3 * record.nobs)
    which = np.flatnonzero(found)
    beyond = record.point - 1e5 * spacing * np.sign(record.gradient)
    found[which] = prober.change(which, beyond[which]) == -np.inf
    return found


def _climbs_ridge(prober: _Prober) -> np.ndarray:
    """Whether the profile along a ridge rose undiminished until rounding stopped the search."""
    record, curvature = prober.record, prober.curvature
    travel = np.where(record.free != 0, record.point - record.neutral, 0)
    distance = np.abs(travel) * (curvature.on_ridge & prober.engine.problem.has_unit)
    found = ~curvature.level & (distance.max(axis=1) > 15)
    which = np.flatnonzero(found)
    # Stop short of the end, where the likelihood is mostly rounding error.
    span = travel[which] * np.minimum(1, 25 / distance[which].max(axis=1, keepdims=True, initial=0))
    origin = record.point[which] - travel[which]
    points = np.concatenate([origin + share * span for share in (0.4, 0.6, 0.8)])
    lead = np.tile(distance[which].argmax(axis=1), 3)
    first, second = np.diff(prober.change(np.tile(which, 3), points, lead).reshape(3, -1), axis=0)
    found[which] = (first > 0.01) & (second > 0.98 * first) & (second < np.inf)
    return found


def _covariance(prober: _Prober) -> np.ndarray:
    """Of the kind asked for, within the directions that are not flat."""
    kind, inverse, unit = prober.engine.problem.cov, prober.curvature.inverse, prober.curvature.unit
    if kind == "observed":
        return inverse
    values, vectors = np.linalg.eigh(np.nan_to_num(inverse))
    root = vectors * np.sqrt(np.where(values > 1e-14 * values[:, -1:], values, 0))[:, None, :]
    # In these coordinates the observed covariance is the identity.
    meat = root.mT @ (prober.record.meat * unit[:, :, None] * unit[:, None, :]) @ root
    if kind == "opg":
        meat = np.linalg.pinv(np.nan_to_num(meat), rtol=1e-12, hermitian=True) + 0 * meat
    return root @ meat @ root.mT


def _conclude(
    prober: _Prober, explained: np.ndarray, to_edge: np.ndarray, flat_axes: np.ndarray
) -> None:
    """Write the values that go with `boundary` or `not_identified` into the record."""
    record, curvature = prober.record, prober.curvature
    jacobian = record.jacobian * curvature.unit[:, None, :]
    largest = np.abs(jacobian).max(axis=2, keepdims=True)
    bearing = np.where(largest > 0, jacobian / largest, 0)
    noticeable = np.clip(1e3 * curvature.gain, 1e-7, 1e-2)[:, None]
    drift = np.einsum("fpi,fi->fp", bearing, to_edge)
    at_edge = np.abs(drift) > noticeable * np.abs(to_edge).max(axis=1, keepdims=True)
    reach = np.abs(
        np.concatenate([bearing @ curvature.ridges, bearing * flat_axes[:, None, :]], axis=2)
    )
    undetermined = reach.max(axis=2) > noticeable

    # The last of the way to an edge is an exponential tail, which one Newton step sums exactly.
    runs = np.asarray(to_edge.any(axis=1))
    last_move = runs[:, None] * np.einsum("fpi,fi->fp", jacobian, curvature.step)
    params = record.params + last_move
    # A parameter that this step moves by more than the gain can pay for is being pressed against
    # a finite limit, such as the least observation, and its variance is vanishing.
    variance = ((jacobian @ curvature.inverse) * jacobian).sum(axis=2)
    pressed = ~undetermined & (last_move**2 > 2 * variance * (curvature.gain[:, None] + 1e-14))
    low, high = prober.engine.problem.limits
    params = np.where(
        at_edge, np.where(drift > 0, high, low), np.where(undetermined, np.nan, params)
    )
    jacobian = np.where((at_edge | undetermined | pressed)[:, :, None], np.nan, jacobian)
    edge: np.ndarray = at_edge | pressed | (record.edge != 0)

    record.params[explained] = params[explained]
    record.cov[explained] = (jacobian @ _covariance(prober) @ jacobian.swapaxes(1, 2))[explained]
    record.loglik[explained] += (runs * curvature.gain)[explained]
    flat = flat_axes.sum(axis=1) + curvature.ridges.any(axis=1).sum(axis=1)
    record.redundant[explained] = np.maximum(flat * ~runs, record.redundant)[explained]
    record.edge[explained] = edge[explained]
    outcome = np.where(runs | edge.any(axis=1), Outcome.BOUNDARY, Outcome.NOT_IDENTIFIED)
    record.outcome[explained] = outcome[explained]
