"""The one loop: evaluate, judge, and let an optax transformation take the next step."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxmle.solve import stepping
from jaxmle.solve.certificate import Iterate, assess
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.lanes import count_in_block, once
from jaxmle.solve.objective import Objective
from jaxmle.solve.progress import Search, begin, judge
from jaxmle.solve.records import Controls, Outcome
from jaxmle.solve.starting import Start

# How many steps one run records. A longer path is replayed window by window.
TRACE_WINDOW = 1024


class _Walk(NamedTuple):
    """The loop's state. `path` holds the kept point, value and gradient at each traced step."""

    evaluations: Array
    goes_on: Array
    point: Array
    optimizer_state: Any
    search: Search
    path: Array | None


def run_loop(
    coordinates: Coordinates,
    objective: Objective,
    start: Start,
    nobs: Array,
    controls: Controls,
    outcome: Array,
) -> tuple[Search, Array | None]:
    """Search from `start`, unless `outcome` is already final. Call it under `vmap` over `LANES`."""
    problem = coordinates.problem
    known_unit = jnp.nan_to_num(start.unit)
    whitened = None
    if problem.transform and not problem.descends:
        whitened = stepping.whitened_frame(problem, objective, start)

    def take_step(walk: _Walk, here: Iterate) -> _Walk:
        search, running = walk.search, walk.search.outcome == Outcome.UNFINISHED
        point, optimizer_state = stepping.step(
            problem,
            objective,
            whitened or stepping.diagonal_frame(problem, search.unit),
            here,
            walk.optimizer_state,
            held=start.held,
            running=running,
            nobs=nobs,
        )
        point = point if start.bounds is None else jnp.clip(point, *start.bounds)
        point = jnp.where(running, point, search.kept.point)
        return walk._replace(point=point, optimizer_state=optimizer_state)

    def advance(walk: _Walk) -> _Walk:
        expansion = once(objective(walk.point))
        free = ~start.held & ~_against_bounds(start, walk.point, expansion[1])
        here = assess(walk.point, expansion, free, walk.search.kept, nobs, known_unit)
        search = judge(coordinates, walk.search, here, walk.evaluations, start, nobs, controls)
        running = count_in_block(search.outcome == Outcome.UNFINISHED)
        walk = walk._replace(
            evaluations=walk.evaluations + 1,
            goes_on=running >= controls.quorum,
            search=search,
            path=_record(walk, search.kept, controls),
        )
        return lax.cond(walk.goes_on, take_step, lambda walk, _: walk, walk, here)

    frame = whitened or stepping.diagonal_frame(problem, jnp.ones(problem.dimension))
    path_shape = (TRACE_WINDOW + 1, 2 * problem.dimension + 1)
    first = _Walk(
        evaluations=jnp.asarray(0),
        goes_on=jnp.asarray(True),
        point=start.point,
        optimizer_state=problem.optimizer.init(stepping.position(frame, start.point, start.held)),
        search=begin(start, outcome),
        path=jnp.full(path_shape, jnp.nan) if problem.trace else None,
    )
    last = lax.while_loop(lambda walk: walk.goes_on, advance, first)
    return last.search, last.path


def _against_bounds(start: Start, point: Array, gradient: Array) -> Array:
    if start.bounds is None:
        return jnp.zeros_like(start.held)
    low, high = start.bounds
    return ((point <= low) & (gradient > 0)) | ((point >= high) & (gradient < 0))


def _record(walk: _Walk, kept: Iterate, controls: Controls) -> Array | None:
    if walk.path is None:
        return None
    place = walk.evaluations - controls.trace_from.astype(int)
    place = jnp.where((place >= 0) & (place < TRACE_WINDOW), place, TRACE_WINDOW)
    entry = jnp.concatenate([kept.point, kept.value[None], kept.gradient])
    return lax.dynamic_update_index_in_dim(walk.path, entry, place, 0)
