"""Fit one dataset: clean its rows, find a start, run the loop and report in the user's terms."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.solve.certificate import restrict
from jaxmle.solve.components import has_collapsed
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.lifting import start_search
from jaxmle.solve.linear import diagonal, invert, pivot_floor, sandwich
from jaxmle.solve.loop import TRACE_WINDOW, run_loop
from jaxmle.solve.objective import build_objective, pull_target
from jaxmle.solve.problem import Problem
from jaxmle.solve.progress import Search, first_that_holds
from jaxmle.solve.records import Controls, Outcome, Record, Request, record_packing
from jaxmle.solve.robust import score_products
from jaxmle.solve.rows import Rows, clean
from jaxmle.solve.starting import Start, estimate_by_rule


def fit_dataset(
    problem: Problem, columns: dict[str, Array], request: Request, controls: Controls, on_cpu: bool
) -> tuple[Record, Array | None]:
    """The record, and if traced, `params`, `loglik` and `score` at each step of the window."""
    rows = clean(problem, columns)
    outcome = first_that_holds(
        [(rows.bad_row >= 0, Outcome.INVALID_DATA), (rows.nobs == 0, Outcome.NO_DATA)]
    )
    if problem.closed_form:
        params = estimate_by_rule(Coordinates(problem, rows.scale), rows, request, on_cpu)
        blank = {
            name: jnp.zeros(shape) for name, (_, shape) in record_packing(problem).places.items()
        }
        outcome = jnp.where(outcome == Outcome.UNFINISHED, Outcome.CONVERGED, outcome)
        return Record(**blank)._replace(outcome=outcome, params=params, bad_row=rows.bad_row), None
    coordinates, start = start_search(problem, rows, request, on_cpu)
    objective = build_objective(coordinates, rows, on_cpu)
    if problem.target:
        objective = pull_target(objective, coordinates, request.pull, rows.nobs)
    search, path = run_loop(coordinates, objective, start, rows.nobs, controls, outcome)

    def in_users_terms(entry: Array) -> Array:
        size = problem.dimension
        params, loglik, score = _translate(
            coordinates, rows, entry[:size], entry[size], entry[size + 1 :]
        )
        return jnp.concatenate([params, loglik[None], score])

    path = None if path is None else jax.vmap(in_users_terms)(path[:TRACE_WINDOW])
    return _report(coordinates, rows, request, start, search), path


def _translate(
    coordinates: Coordinates, rows: Rows, point: Array, value: Array, gradient: Array
) -> tuple[Array, Array, Array]:
    params = coordinates.params(point)
    (score,) = jax.vjp(coordinates.point, params)[1](-rows.nobs * gradient)
    return params, -rows.nobs * value - rows.exact * jnp.log(rows.scale), score


def _count_dependent(coordinates: Coordinates, held: Array) -> Array | int:
    """How many free coefficients belong to columns that the others determine."""
    free = coordinates.split(~held)
    return sum(
        (free[name] & ~basis.vectors.any(axis=1)).sum() for name, basis in coordinates.bases.items()
    )


def _robust_inverse(kind: str, inverse: Array, meat: Array, free: Array) -> Array:
    if kind == "sandwich":
        return sandwich(inverse, meat)
    meat = restrict(meat[0], meat, free)[1]
    inverse, pivots = invert(meat)
    return jnp.where((pivots > pivot_floor(meat)).all(), inverse, jnp.nan)


def _report(
    coordinates: Coordinates, rows: Rows, request: Request, start: Start, search: Search
) -> Record:
    problem, kept = coordinates.problem, search.kept
    facts, target = problem.model.facts, problem.target
    params, loglik, score = _translate(coordinates, rows, kept.point, kept.value, kept.gradient)
    gradient, hessian = kept.restricted
    jacobian = jnp.where(kept.free, jax.jacfwd(coordinates.params)(kept.point), 0.0)
    inverse = invert(hessian)[0] / rows.nobs
    cov = sandwich(jacobian, inverse)

    edge = jnp.zeros(problem.size, bool)
    for name, _, in_params, in_point in problem.blocks:
        estimated = request.held[in_point] == 0
        if name in facts.edges:
            edge = edge.at[in_params].set(estimated)
        elif name in facts.kinks:
            information = rows.nobs * facts.kinks[name](**coordinates.name(params))
            cov = cov.at[in_params, in_params].set(estimated / information)
        elif start.bounds is not None and len(estimated) == len(params[in_params]):
            pinned = estimated & ~kept.free[in_point]
            low, high = request.bounds[:, in_params]
            side = jnp.where(kept.gradient[in_point] > 0, low, high)
            edge = edge.at[in_params].set(pinned)
            params = params.at[in_params].set(jnp.where(pinned, side, params[in_params]))
    variance = diagonal(cov)
    lost = (jacobian != 0).any(axis=1) & ~((variance > 0) & (variance < jnp.inf))
    meat = jnp.zeros((0, problem.dimension))
    if problem.cov != "observed":
        meat = score_products(coordinates, rows, kept.point, kept.free)
        cov = sandwich(jacobian, _robust_inverse(problem.cov, inverse, meat, kept.free))
    endings = [
        (search.outcome != Outcome.CONVERGED, search.outcome),
        (has_collapsed(coordinates, rows, kept.point), Outcome.UNBOUNDED),
        ((lost & jnp.isfinite(params)).any(), Outcome.OUT_OF_RANGE),
        (edge.any(), Outcome.BOUNDARY),
        (True, Outcome.CONVERGED),
    ]

    return Record(
        outcome=first_that_holds(endings),
        steps=search.steps,
        nobs=rows.nobs,
        rows=jnp.nan_to_num(rows.complete, nan=-1),
        bad_row=rows.bad_row,
        redundant=_count_dependent(coordinates, start.held),
        loglik=loglik,
        params=params,
        score=score,
        edge=edge,
        cov=cov,
        point=kept.point,
        target=target.on_link_scale(coordinates, kept.point, request.pull[2:]) if target else 0,
        reached=params,
        meat=meat,
        attempt=request.attempt,
        start=start.point,
        reference=start.reference,
        neutral=start.neutral,
        unit=search.unit,
        free=kept.free,
        gradient=rows.nobs * gradient,
        hessian=rows.nobs * hessian,
        jacobian=jacobian,
    )
