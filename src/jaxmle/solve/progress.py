"""When a search is over: certified, stalled, unbounded or out of steps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.solve.certificate import Iterate
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.lanes import once
from jaxmle.solve.records import Controls, Outcome
from jaxmle.solve.starting import Start
from jaxmle.solve.stepping import fill_units

# Within this many standard errors of a maximum, values are too close to rank two points.
_NEAR = 0.03
# A step this short, which eight tries could not take, is rounding error within the likelihood.
_NOISE = 1e-5
# The curvature at which a link has a standard error of 10, and may be on its way to an edge.
_WEAK = 0.01
# How far a link may run before a likelihood that still rises is taken to be unbounded.
_REACH = 230.0


class Search(NamedTuple):
    """What one dataset's search has found so far. It stops changing once it has an outcome.

    Attributes:
        kept: The best iterate so far if the optimizer descends, else the last finite one.
        unit: A sizeable step in each coordinate.
        closest: The least distance so far.
        idle: Evaluations since the last progress.
        suspect: Evaluations in a row at which `kept` has looked level, or unbounded.
    """

    kept: Iterate
    unit: Array
    closest: Array
    idle: Array
    suspect: Array
    steps: Array
    outcome: Array


def begin(start: Start, outcome: Array) -> Search:
    zero, blank = jnp.asarray(0), jnp.asarray(jnp.nan)
    vector = jnp.full_like(start.point, blank)
    nothing = Iterate(
        start.point,
        blank,
        vector,
        jnp.outer(vector, vector),
        ~start.held,
        vector,
        blank,
        blank,
        jnp.asarray(False),
    )
    return Search(nothing, start.unit, jnp.asarray(jnp.inf), zero, zero, zero, outcome)


def judge(
    coordinates: Coordinates,
    search: Search,
    here: Iterate,
    steps: Array,
    start: Start,
    nobs: Array,
    controls: Controls,
) -> Search:
    """Take in the evaluation that `steps` updates have led to."""
    problem = coordinates.problem
    running, first, finite = (
        search.outcome == Outcome.UNFINISHED,
        steps == 0,
        ~jnp.isnan(here.value),
    )
    better = _improves(problem.has_unit, search, here, nobs) if problem.descends else True
    keep = once(running & (first | (finite & better)))
    kept = once(jax.tree.map(lambda new, old: jnp.where(keep, new, old), here, search.kept))
    idle = jnp.where(
        keep if problem.descends else here.distance < search.closest, 0, search.idle + 1
    )
    spent = steps >= controls.max_steps

    stuck = problem.descends & (idle >= jnp.where(kept.distance < _NEAR, 8, 25))

    # Rounding, of the point or within the likelihood, may keep the step above the tolerance.
    rounding = jnp.maximum(4 * kept.resolution, _NOISE * stuck)
    floor = jnp.where(controls.fallback > controls.tolerance, rounding, 0)
    enough = (kept.distance <= jnp.maximum(controls.fallback, floor)) & (spent | (idle >= 2))
    enough &= _beyond_chance(problem.has_unit, kept, here, nobs)
    certified = kept.settled & ((kept.distance <= controls.tolerance) | enough)

    # Towards an edge the distance falls by a steady 0.61 a step, and towards a maximum faster.
    slow = ~(here.distance < 0.4 * search.kept.distance)
    # Stop sooner if the way there is getting too narrow for float64.
    close = jnp.maximum(controls.level, jnp.minimum(1e7 * kept.resolution, 2e-4))
    level = ~kept.settled & (kept.distance < close) & (slow | (kept.distance < 1e-8))
    declared = problem.model.facts.unbounded
    rising = declared(**coordinates.typical(kept.point)) if declared and problem.descends else False
    suspect = jnp.where(level | rising, search.suspect + 1, 0)
    stalled = stuck | (level & (suspect >= 3))
    lost = ~jnp.isfinite(here.point).all() if problem.descends else ~finite

    endings = [
        (~running, search.outcome),
        (first & ~finite, Outcome.BAD_START),
        (_is_spike(problem.has_unit, kept, start, nobs), Outcome.UNBOUNDED),
        (certified, Outcome.CONVERGED),
        (rising & (stalled | (suspect >= 40)), Outcome.UNBOUNDED),
        (stalled, Outcome.STALLED),
        (lost, Outcome.DIVERGED),
        (spent, Outcome.OUT_OF_STEPS),
    ]
    return Search(
        kept=kept,
        unit=fill_units(search.unit, here.point, here.hessian),
        closest=jnp.minimum(search.closest, here.distance),
        idle=idle,
        suspect=suspect,
        steps=jnp.where(running, steps, search.steps),
        outcome=once(first_that_holds(endings)),
    )


def first_that_holds(endings: list[tuple[Any, Any]]) -> Array:
    """The outcome that goes with the first true condition. `jnp.select` is far slower."""
    outcome = jnp.asarray(Outcome.UNFINISHED, int)
    for condition, ending in reversed(endings):
        outcome = jnp.where(condition, jnp.asarray(ending, int), outcome)
    return outcome


def _improves(has_unit: Any, search: Search, here: Iterate, nobs: Array) -> Array:
    """Whether a point is better, by evidence that noise in the likelihood cannot fake."""
    kept, closest = search.kept, search.closest
    gain = nobs * (kept.value - here.value)
    slopes = jnp.where(kept.free | here.free, kept.gradient + here.gradient, 0.0)
    by_slopes = -0.5 * nobs * (slopes * (here.point - kept.point)).sum()
    consistent = jnp.abs(gain - by_slopes) < 0.25 * gain
    blur = 1e-4 + 1e-9 * nobs * jnp.abs(kept.value)
    closer = (
        (here.distance < kept.distance)
        & (jnp.abs(gain) < blur + 10 * kept.distance**2)
        & (gain > -blur)
    )
    clear = gain > 1e-14 * nobs * (jnp.abs(kept.value) + 0.01)
    # On the way to an edge, a likelihood that is losing its digits must not be followed further.
    noisy = (jnp.abs(gain - by_slopes) > closest**2 + 1e-3 * blur) & (jnp.abs(gain) < blur)
    noisy &= _least_link_curvature(has_unit, kept, nobs) < _WEAK
    arrives = here.settled & (here.distance < 0.1 * closest)
    return (~noisy | arrives) & jnp.where(
        kept.distance < _NEAR,
        closer | (consistent & clear),
        clear | (closer & (here.distance < _NEAR)),
    )


def _least_link_curvature(has_unit: Any, kept: Iterate, nobs: Array) -> Array:
    return nobs * jnp.where(kept.free & has_unit, kept.pivots, jnp.inf).min()


def _beyond_chance(has_unit: Any, kept: Iterate, here: Iterate, nobs: Array) -> Array:
    """Whether a maximum along a barely determined link is more than rounding error.

    Far towards an edge, rounding now and then cancels the score. So the step that is left must be
    short in the link's own unit, and the likelihood's noise small beside its curvature.
    """
    curvature = _least_link_curvature(has_unit, kept, nobs)
    short = kept.distance**2 <= _NOISE**2 * curvature
    quiet = nobs * jnp.abs(here.value - kept.value) <= 3e-3 * curvature
    return (curvature > _WEAK) | (short & quiet)


def _is_spike(has_unit: Any, kept: Iterate, start: Start, nobs: Array) -> Array:
    """Whether the likelihood still rises at the limit of float64.

    Either its peak is narrower than the spacing of the floats, or a link has run out of range.
    """
    travelled = jnp.where(kept.free & has_unit, kept.point - start.neutral, 0.0)
    outward = -nobs * kept.gradient * jnp.sign(travelled) > 1e-3
    ran_away = ((jnp.abs(travelled) > _REACH) & outward).any()
    # A far start is steep too, but there the likelihood is tiny.
    return ((kept.resolution**2 > 0.01 * nobs) | ran_away) & (kept.value < 1e3)
