"""The start of a regression: the model's own start, lifted to coefficients by least squares."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.modeling.constraints import positive, real
from jaxmle.modeling.summaries import average
from jaxmle.solve.basis import Basis, make_basis
from jaxmle.solve.certificate import restrict
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.keys import OFFSET, X
from jaxmle.solve.lanes import once
from jaxmle.solve.linear import diagonal, invert, multiply
from jaxmle.solve.problem import Predictor, Problem
from jaxmle.solve.records import Request
from jaxmle.solve.rows import Rows
from jaxmle.solve.staging import with_fast_logarithms
from jaxmle.solve.starting import Start, count_attempts, find_start


class _LeastSquares:
    """Fits a basis to values by row. Coefficients that are `given`, and not NaN, stay so."""

    def __init__(self, basis: Basis, rows: Rows, given: Array) -> None:
        self.basis, self._rows, self._free = basis, rows, jnp.isnan(given)
        self._given = jnp.where(self._free, 0.0, given * diagonal(basis.forward))
        self._gram = basis.gram(basis, rows.weights / rows.nobs)
        free = self._free.reshape(-1, given.shape[-1]).all(axis=0)
        self._inverse = invert(restrict(given, self._gram, free)[1], 1e-10)[0]
        self._inverse *= free[:, None] & free
        self.constant = self.response(jnp.ones_like(rows.weights))

    def response(self, values: Array) -> Array:
        """The change in the fitted coordinates that adding these values makes."""
        sums = self.basis.project(values * (self._rows.weights / self._rows.nobs))
        return multiply(self._inverse, sums[..., None, :])

    def fit(self, values: Array) -> Array:
        taken = multiply(self._gram, self._given[..., None, :])
        return self.response(values) - multiply(self._inverse, taken[..., None, :]) + self._given

    @property
    def spans_constant(self) -> Array:
        return (self.constant * multiply(self._gram, self.constant)).sum() > 1 - 1e-9


def count_starts(problem: Problem) -> int:
    """How many different starts `Request.attempt` can choose among."""
    return count_attempts(problem.model) * (2 if _carrier(problem) else 1)


def _carrier(problem: Problem) -> str | None:
    """The location, or failing one the scale, if it varies by row. The data follow its trend."""
    model = problem.model
    ranges = {name: model.constraints[name] for name in model.facts.units}
    locations = [name for name, each in ranges.items() if each == real]
    scales = [name for name, each in ranges.items() if each == positive]
    varying = [*(predictor.name for predictor in problem.predictors), *problem.offsets]
    name = next(
        iter(model.facts.rough_link or locations or scales * (model.facts.support.low == 0)), None
    )
    usable = name and name in varying and not model.constraints[name].shape and problem.transform
    return name if usable else None


def start_search(
    problem: Problem, rows: Rows, request: Request, on_cpu: bool
) -> tuple[Coordinates, Start]:
    exact = not is_incomplete(rows.columns)
    if not (problem.predictors or problem.offsets):
        return find_start(problem, rows, request, on_cpu, exact)
    given = Coordinates(problem, rows.scale).name(request.params)
    bases, fitters = {}, {}
    for each in problem.predictors:
        bases[each.name] = basis = make_basis(problem, rows, each.name, each.restricted)
        if each.started != each.restricted:
            basis = make_basis(problem, rows, each.name, each.started)
        fitters[each.name] = _LeastSquares(basis, rows, given[each.name])

    # The model's starts come first with the data's trend taken out, and then with it left in.
    attempts, zeros = count_attempts(problem.model), jnp.zeros_like(rows.weights)
    trends, level_rows = {}, rows
    if carrier := _carrier(problem):
        trends[carrier], level_rows = _remove_trend(
            problem, rows, carrier, fitters, request.attempt < attempts, on_cpu
        )
    plain_request = _plain_request(problem, request)._replace(attempt=request.attempt % attempts)
    trusted = exact & jnp.array([each.spans_constant for each in fitters.values()], bool).all()
    plain_problem = dataclasses.replace(problem, predictors=(), offsets=())
    plain, start = find_start(plain_problem, level_rows, plain_request, on_cpu, trusted)

    nudge = {name: bit for name, bit in plain.nudge.items() if name not in bases}
    coordinates = Coordinates(problem, rows.scale, nudge, bases)
    points, predictors = jnp.stack(start[:3]), {each.name: each for each in problem.predictors}
    pieces, units, held, limits = [], [], [], []
    for block, (name, *_, place) in zip(problem.blocks, plain.blocks, strict=True):
        own = problem.model.constraints[name]
        extra = trends.get(name, zeros) - rows.columns.get(OFFSET + name, zeros)
        links, unit = points[:, place], start.unit[place]
        bounds: Any = None if start.bounds is None else start.bounds[:, place]
        if name in predictors:
            if not problem.transform:
                links = jnp.stack([own.unconstrain(each.reshape(own.shape)) for each in links])
            links = _lift(predictors[name], fitters[name], bases[name], links, extra)
            unit = jnp.repeat(unit, len(predictors[name].terms))
            if bounds is not None:
                bounds = _scale_bounds(bases[name], request.bounds[:, block.in_params])
        elif name in problem.offsets and problem.transform:
            shift = average(extra, rows.weights)
            links += shift * jnp.array([jnp.isnan(given[name]), 1, 1])[:, None]
        held.append(request.held[block.in_point] != 0 if name in bases else start.held[place])
        pieces.append(links)
        units.append(unit)
        limits.append(bounds)
    point, reference, neutral = once(jnp.concatenate(pieces, axis=1))
    point = jnp.where(jnp.isnan(request.point), point, request.point)
    if problem.bounded:
        bounds = jnp.concatenate(limits, axis=1)
        point = jnp.clip(point, *bounds)
    unit = jnp.concatenate(units)
    return coordinates, Start(point, reference, neutral, unit, jnp.concatenate(held), bounds)


def _remove_trend(
    problem: Problem,
    rows: Rows,
    name: str,
    fitters: Mapping[str, _LeastSquares],
    wanted: Array,
    on_cpu: bool,
) -> tuple[Array, Rows]:
    """The trend in a location's or scale's link, and rows that are free of it."""
    facts, x = problem.model.facts, rows.columns[X]
    is_location, power = problem.model.constraints[name] == real, facts.units.get(name, 1)

    def smooth(values: Array) -> Array:
        return fitters[name].basis.predict(fitters[name].fit(values), rows)

    def rough_link(x: Array) -> Array:
        if name in facts.rough_link:
            return facts.rough_link[name](x, lambda x: average((x - smooth(x)) ** 2, rows.weights))
        if is_location:
            return x * rows.scale
        return power * (jnp.log(jnp.where(x > 0, x, 1.0)) + jnp.log(rows.scale))

    trend = rows.columns.get(OFFSET + name, jnp.zeros_like(x))
    if name in fitters:
        trend += smooth(with_fast_logarithms(rough_link, x, on_cpu) - trend)
    trend = once(jnp.where(wanted, trend - average(trend, rows.weights), 0.0))
    if facts.support.high == np.inf:
        x = x - trend / rows.scale if is_location else x * jnp.exp(-trend / power)
    return trend, rows._replace(columns={**rows.columns, X: x})


def _plain_request(problem: Problem, request: Request) -> Request:
    """The request with a blank parameter in place of each set of coefficients."""
    predicted = {predictor.name for predictor in problem.predictors}
    in_params: list[int] = []
    in_point: list[int] = []
    for block, own in zip(problem.blocks, problem.model.constraints.values(), strict=True):
        blank = block.name in predicted
        in_params += [-1] * int(np.prod(own.shape)) if blank else np.r_[block.in_params].tolist()
        in_point += [-1] * own.dimension if blank else np.r_[block.in_point].tolist()

    def pick(values: Array, places: list[int], otherwise: float) -> Array:
        return jnp.where(np.array(places) < 0, otherwise, values[..., np.array(places)])

    return Request(
        point=jnp.full(len(in_point), jnp.nan),
        params=pick(request.params, in_params, jnp.nan),
        attempt=request.attempt,
        held=pick(request.held, in_point, 0.0),
        bounds=pick(request.bounds, in_params, jnp.nan),
    )


def _lift(
    predictor: Predictor, fitter: _LeastSquares, basis: Basis, links: Array, extra: Array
) -> Array:
    """For each row of `links`, the coordinates that come nearest to those links plus `extra`."""
    lifted = links[..., None] * fitter.constant + fitter.fit(extra)
    if predictor.started != predictor.restricted:
        lifted = basis.coordinates(fitter.basis.coefficients(lifted))
    return lifted.reshape(len(links), -1)


def _scale_bounds(basis: Basis, bounds: Array) -> Array:
    scaled = (bounds.reshape(2, -1, len(basis.forward)) * diagonal(basis.forward)).reshape(2, -1)
    return jnp.where(jnp.isnan(scaled), jnp.array([[-jnp.inf], [jnp.inf]]), scaled)
