"""Where one dataset's search begins, and what counts as a sizeable step from there."""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.modeling.constraints import Interval
from jaxmle.modeling.facts import Values, apply_rule
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.modeling.summaries import mean_and_variance, unless_known
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.keys import X
from jaxmle.solve.lanes import once
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Request
from jaxmle.solve.rows import Rows
from jaxmle.solve.staging import with_fast_logarithms

# A start on an edge moves this far along its link, where the likelihood is level to rounding.
_DEEP = 46.0
# A value held on an edge gets a link that is as good as infinite, yet gives 0 when times 0.
_ENDLESS = 1e150
_COLLAPSED = 32.0
_GUESSES = 6


class Start(NamedTuple):
    """See `Record` for the fields. `unit` is NaN where only the curvature can tell."""

    point: Array
    reference: Array
    neutral: Array
    unit: Array
    held: Array
    bounds: Array | None


def count_attempts(model: Model) -> int:
    """How many different starts the model itself offers."""
    facts = model.facts
    return facts.attempts if facts.start or facts.closed_form else _GUESSES


def _in_data_units(coordinates: Coordinates, values: Values, sign: int = 1) -> Values:
    units, scale = coordinates.problem.model.facts.units, coordinates.scale
    return {name: value * scale ** (sign * units.get(name, 0)) for name, value in values.items()}


def estimate_by_rule(
    coordinates: Coordinates, rows: Rows, request: Request, on_cpu: bool, precise: bool = False
) -> Array:
    """The model's own estimate of `params`, with NaN for any that it leaves out."""
    problem, given = coordinates.problem, coordinates.name(request.params)
    held = {
        name: jnp.where(request.held[in_point].all(), given[name], jnp.nan)
        for name, *_, in_point in problem.blocks
    }
    rule = functools.partial(
        _apply_rule,
        problem,
        attempt=request.attempt.astype(int),
        known=_in_data_units(coordinates, held, -1),
        precise=precise,
    )
    found = _in_data_units(coordinates, with_fast_logarithms(rule, rows, on_cpu))
    return once(unless_known(coordinates.flatten(held), coordinates.flatten(found)))


def find_start(
    problem: Problem, rows: Rows, request: Request, on_cpu: bool, rule_is_exact: Array | bool
) -> tuple[Coordinates, Start]:
    """The start of a problem with no formula.

    Unless the rule sees the data as the likelihood does, an edge that it finds says nothing.
    """
    model = problem.model
    coordinates = Coordinates(problem, rows.scale)
    values = {
        name: each.constrain(jnp.zeros(each.dimension)) for name, each in model.constraints.items()
    }
    plain = coordinates.flatten(_in_data_units(coordinates, values))
    precise = rule_is_exact is True and problem.descends and not problem.target
    ruled = estimate_by_rule(coordinates, rows, request, on_cpu, precise)
    usable = ~jnp.isnan(ruled)
    if rule_is_exact is not True:
        travel = jnp.abs(coordinates.point(ruled) - coordinates.point(plain)) * problem.has_unit
        usable &= rule_is_exact | jnp.concatenate(
            [
                jnp.full(
                    block.constraint.shape, (travel[block.in_point] < _COLLAPSED).all()
                ).ravel()
                for block in problem.blocks
            ]
        )
    ruled = jnp.where(usable, ruled, plain)
    params = jnp.where(jnp.isnan(request.params), ruled, request.params)
    neutral, reference, point = once(jax.vmap(coordinates.point)(jnp.stack([plain, ruled, params])))

    low, high = problem.limits
    on_edge = jnp.zeros(problem.dimension, bool)
    held, held_params = request.held != 0, jnp.zeros(problem.size, bool)
    for name, _, in_params, in_point in problem.blocks:
        touches = ((ruled <= low) | (ruled >= high))[in_params].any()
        on_edge = on_edge.at[in_point].set(touches)
        held = held.at[in_point].set(True) if name in model.facts.irregular else held
        held_params = held_params.at[in_params].set(held[in_point].all())
    reference = jnp.where(on_edge | ~jnp.isfinite(reference), neutral, reference)
    beyond = jnp.where(held, _ENDLESS, _DEEP) * jnp.sign(point) * problem.has_unit
    point = jnp.where(
        jnp.isnan(point), neutral, jnp.where(jnp.isinf(point), neutral + beyond, point)
    )

    nudge = params - coordinates.params(point)
    nudge = jnp.where(
        held_params & (jnp.abs(nudge) <= 1e-12 * (jnp.abs(params) + 1e-7)), nudge, 0.0
    )
    point = jnp.where(jnp.isnan(request.point), point, request.point)
    bounds = None
    if problem.bounded:
        bounds = jnp.stack([coordinates.point(side) for side in request.bounds])
        bounds = jnp.where(jnp.isnan(bounds), jnp.array([[-jnp.inf], [jnp.inf]]), bounds)
        point = jnp.clip(point, *bounds)
    start = Start(point, reference, neutral, _declared_units(coordinates, reference), held, bounds)
    nudges = {} if problem.internal else coordinates.name(jnp.nan_to_num(nudge))
    return dataclasses.replace(coordinates, nudge=nudges), start


def _apply_rule(
    problem: Problem, rows: Rows, attempt: Array, known: Values, precise: bool
) -> Values:
    model = problem.model
    rule = (
        model.facts.closed_form
        if problem.closed_form
        else model.facts.start or model.facts.closed_form
    )
    if rule is None:
        return _guess(model, rows, attempt)
    covariates = {name: rows.columns[name] for name in model.covariates}
    values = apply_rule(rule, rows.columns[X], rows.weights, attempt, known, precise, **covariates)
    require_known(values, model.constraints, f"parameter in the start rule of {model.name}")
    return values


def _guess(model: Model, rows: Rows, attempt: Array) -> Values:
    """Starts for a model with no rule: 0s and 1s first, then mixes with the data's own sizes."""
    mean, variance = mean_and_variance(rows.columns[X], rows.weights)
    mean, spread = mean.mean(), jnp.sqrt(variance.mean())
    generator = np.random.default_rng(0)
    values = {}
    for name, constraint in model.constraints.items():
        if isinstance(constraint, Interval) and math.isinf(constraint.high):
            sizes = [0, mean, mean] if math.isinf(constraint.low) else [1, spread, 1 / spread]
            choice = jnp.array([0, 1, *generator.integers(3, size=_GUESSES - 2)])[attempt]
            values[name] = jnp.array(sizes)[choice] + (0 if constraint.is_real else constraint.low)
    return values


def _declared_units(coordinates: Coordinates, reference: Array) -> Array:
    """A location moves in steps of its scale, and a shape in steps of 1."""
    problem = coordinates.problem
    units = problem.searched.facts.units
    values = coordinates.values(coordinates.split(reference))
    spreads = [
        jnp.mean(values[name]) ** (1 / power)
        for name, power in units.items()
        if problem.searched.constraints[name].has_unit.all()
    ]
    each = []
    for name, constraint, *_ in coordinates.blocks:
        power = units.get(name, 0)
        known = spreads[0] ** power if spreads and problem.transform else jnp.nan
        each.append(jnp.where(constraint.has_unit, 1.0, known))
    return jnp.concatenate(each)
