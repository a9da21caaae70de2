"""The one loop: evaluate, judge, and let an optax transformation take the next step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.solve import stepping
from jaxmle.solve.certificate import Iterate, assess
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.objective import Objective
from jaxmle.solve.records import Controls, Outcome
from jaxmle.solve.starting import Start

# The name of the `vmap` axis over the datasets of a block.
LANES = "lanes"
# How many steps one run records. A longer path is replayed window by window.
TRACE_WINDOW = 1024

# Within this many standard errors of a maximum, values are too close to rank two points.
_NEAR = 0.03
# An unsettled point this close to level is on its way to an edge.
_LEVEL = 1e-6
# How far a link may run before a likelihood that still rises is taken to be unbounded.
_REACH = 230.0


class Search(NamedTuple):
    """The loop's state.

    Attributes:
        kept: The best iterate so far if the optimizer descends, else the last finite one.
        closest: The least distance so far.
        idle: Evaluations since the last progress.
        suspect: Evaluations in a row at which `kept` has looked level, or unbounded.
        path: The point, value and gradient of `kept` at each step of the trace window.
    """

    evaluations: Array
    point: Array
    optimizer_state: Any
    unit: Array
    kept: Iterate
    closest: Array
    idle: Array
    suspect: Array
    steps: Array
    outcome: Array
    path: Array | None


def run_loop(
    coordinates: Coordinates,
    objective: Objective,
    start: Start,
    nobs: Array,
    controls: Controls,
    outcome: Array,
) -> Search:
    """Search from `start`, unless `outcome` is already final. Call it under `vmap` over `LANES`."""
    problem = coordinates.problem
    known_unit = jnp.nan_to_num(start.unit)
    whitened = None
    if problem.transform and not problem.descends:
        whitened = stepping.whitened_frame(problem, objective, start)

    def advance(search: Search) -> Search:
        running, first = search.outcome == Outcome.UNFINISHED, search.evaluations == 0
        expansion = objective(search.point)
        free = ~start.held & ~_against_bounds(start, search.point, expansion[1])
        here = assess(search.point, expansion, free, search.kept, nobs, known_unit)
        judged = _judge(coordinates, search, here, start, nobs, controls)
        search = jax.tree.map(
            lambda new, old: jnp.where(running, new, old),
            judged._replace(optimizer_state=None, path=None, evaluations=None),
            search._replace(optimizer_state=None, path=None, evaluations=None),
        )._replace(
            optimizer_state=search.optimizer_state, path=search.path, evaluations=search.evaluations
        )

        unit = jnp.where(
            first, stepping.fill_units(start.unit, here.point, here.hessian), search.unit
        )
        point, optimizer_state = stepping.step(
            problem,
            objective,
            whitened or stepping.diagonal_frame(problem, unit),
            here,
            search.optimizer_state,
            held=start.held,
            running=search.outcome == Outcome.UNFINISHED,
            nobs=nobs,
        )
        point = point if start.bounds is None else jnp.clip(point, *start.bounds)
        return search._replace(
            evaluations=search.evaluations + 1,
            point=jnp.where(search.outcome == Outcome.UNFINISHED, point, search.kept.point),
            optimizer_state=optimizer_state,
            unit=unit,
            path=_record(search, controls),
        )

    def has_quorum(search: Search) -> Array:
        running = lax.psum((search.outcome == Outcome.UNFINISHED).astype(int), LANES)
        return running >= jnp.where(search.evaluations == 0, 1, controls.quorum)

    size, zero, blank = problem.dimension, jnp.asarray(0), jnp.asarray(jnp.nan)
    nothing = Iterate(
        start.point,
        blank,
        jnp.full(size, blank),
        jnp.full((size, size), blank),
        ~start.held,
        jnp.full(size, blank),
        blank,
        blank,
        jnp.asarray(False),
    )
    frame = whitened or stepping.diagonal_frame(problem, jnp.ones(size))
    first = Search(
        evaluations=zero,
        point=start.point,
        optimizer_state=problem.optimizer.init(stepping.position(frame, start.point, start.held)),
        unit=known_unit,
        kept=nothing,
        closest=jnp.asarray(jnp.inf),
        idle=zero,
        suspect=zero,
        steps=zero,
        outcome=outcome,
        path=jnp.full((TRACE_WINDOW + 1, 2 * size + 1), blank) if problem.trace else None,
    )
    return lax.while_loop(has_quorum, advance, first)


def _against_bounds(start: Start, point: Array, gradient: Array) -> Array:
    if start.bounds is None:
        return jnp.zeros_like(start.held)
    low, high = start.bounds
    return ((point <= low) & (gradient > 0)) | ((point >= high) & (gradient < 0))


def _improves(kept: Iterate, here: Iterate, nobs: Array) -> Array:
    """Whether a point is better, by evidence that noise in the likelihood cannot fake."""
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
    clear = gain > 1e-14 * nobs * jnp.abs(kept.value)
    return jnp.where(
        kept.distance < _NEAR,
        closer | (consistent & clear),
        clear | (closer & (here.distance < _NEAR)),
    )


def _judge(
    coordinates: Coordinates,
    search: Search,
    here: Iterate,
    start: Start,
    nobs: Array,
    controls: Controls,
) -> Search:
    """Take in one evaluation, and decide whether the search is over."""
    problem = coordinates.problem
    first, finite = search.evaluations == 0, ~jnp.isnan(here.value)
    keep = first | (finite & (_improves(search.kept, here, nobs) if problem.descends else True))
    kept = jax.tree.map(lambda new, old: jnp.where(keep, new, old), here, search.kept)
    progress = keep if problem.descends else here.distance < search.closest
    idle = jnp.where(progress, 0, search.idle + 1)
    spent = search.evaluations >= controls.max_steps

    # Rounding may keep the step from ever reaching the tolerance.
    floor = jnp.where(controls.fallback > controls.tolerance, 4 * kept.resolution, 0)
    enough = kept.distance <= jnp.maximum(controls.fallback, floor)
    certified = kept.settled & (
        (kept.distance <= controls.tolerance) | (enough & (spent | (idle >= 2)))
    )

    level = ~kept.settled & (kept.distance < _LEVEL)
    declared = problem.model.facts.unbounded
    rising = declared(**coordinates.named(kept.point)) if declared else False
    suspect = jnp.where(level | rising, search.suspect + 1, 0)
    stalled = (level & (suspect >= 3)) | (
        problem.descends & (idle >= jnp.where(kept.distance < _NEAR, 8, 25))
    )

    outcome = jnp.select(
        [
            first & ~finite,
            _is_spike(problem.has_unit, kept, start, nobs),
            certified,
            problem.descends & rising & ((suspect >= 8) | stalled),
            stalled,
            spent,
            ~jnp.isfinite(here.point).all() | (not problem.descends and ~finite),
        ],
        [
            Outcome.BAD_START,
            Outcome.UNBOUNDED,
            Outcome.CONVERGED,
            Outcome.UNBOUNDED,
            Outcome.STALLED,
            Outcome.OUT_OF_STEPS,
            Outcome.DIVERGED,
        ],
        Outcome.UNFINISHED,
    )
    return search._replace(
        kept=kept,
        closest=jnp.minimum(search.closest, here.distance),
        idle=idle,
        suspect=suspect,
        steps=search.evaluations,
        outcome=outcome,
    )


def _is_spike(has_unit: Any, kept: Iterate, start: Start, nobs: Array) -> Array:
    """Whether the likelihood still rises at the limit of float64.

    Either its peak is narrower than the spacing of the floats, or a link has run out of range.
    """
    travelled = jnp.where(kept.free & has_unit, kept.point - start.neutral, 0.0)
    outward = -nobs * kept.gradient * jnp.sign(travelled) > 1e-3
    ran_away = ((jnp.abs(travelled) > _REACH) & outward).any()
    # A far start is steep too, but there the likelihood is tiny.
    return ((kept.resolution**2 > 0.01 * nobs) | ran_away) & (kept.value < 1e3)


def _record(search: Search, controls: Controls) -> Array | None:
    if search.path is None:
        return None
    place = search.evaluations - controls.trace_from.astype(int)
    place = jnp.where((place >= 0) & (place < TRACE_WINDOW), place, TRACE_WINDOW)
    kept = search.kept
    entry = jnp.concatenate([kept.point, kept.value[None], kept.gradient])
    return lax.dynamic_update_index_in_dim(search.path, entry, place, 0)
