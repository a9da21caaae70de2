"""The mean negative log-likelihood of one dataset, with its gradient and Hessian by autodiff."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import Model
from jaxmle.modeling.summaries import total
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.incomplete import log_term
from jaxmle.solve.lanes import once
from jaxmle.solve.rows import Rows
from jaxmle.solve.staging import Staged
from jaxmle.solve.summation import sum_over_rows

Objective = Callable[[Array], tuple[Array, Array, Array]]

# Derivatives of one observation take a pass for each pair of parameters.
_MOST_SCALARS = 4


def build_objective(coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Objective:
    """The value leaves out the constant that `rows.scale` adds."""
    model = coordinates.problem.searched
    scalars = all(not constraint.shape for constraint in model.constraints.values())
    if model.facts.series or not scalars or len(model.constraints) > _MOST_SCALARS:
        summed = _whole(coordinates, rows, on_cpu)
    else:
        staged = _differentiate_one_row(coordinates, rows, on_cpu)
        summed = (_with_designs if coordinates.bases else _plain)(staged, coordinates, rows)

    def objective(point: Array) -> tuple[Array, Array, Array]:
        value, gradient, hessian = (part * (-1 / rows.nobs) for part in summed(point))
        if not coordinates.problem.transform:
            value = jnp.where(coordinates.is_inside(point), value, jnp.nan)
        return value, gradient, hessian

    return objective


def pull_target(
    objective: Objective, coordinates: Coordinates, pull: Array, nobs: Array
) -> Objective:
    """Add the penalty of `Request.pull`.

    The penalised maximum is also the highest point with its own value of the target. So it lies
    exactly on the profile, however soft the pull, and the pull's force is the profile's slope.
    """
    target = coordinates.problem.target
    assert target

    def gap(point: Array) -> tuple[Array, Array]:
        return (target.on_link_scale(coordinates, point, pull[2:]) - pull[0],) * 2

    def slope(point: Array) -> tuple[Array, tuple[Array, Array]]:
        slopes, value = jax.jacfwd(gap, has_aux=True)(point)
        return slopes, (value, slopes)

    def penalised(point: Array) -> tuple[Array, Array, Array]:
        bend, (miss, slopes) = jax.jacfwd(slope, has_aux=True)(point)
        value, gradient, hessian = objective(point)
        stiffness = pull[1] / nobs
        return (
            value + stiffness * miss**2 / 2,
            gradient + stiffness * miss * slopes,
            hessian + stiffness * (slopes[:, None] * slopes + miss * bend),
        )

    return penalised


def arguments_by_row(coordinates: Coordinates, rows: Rows, point: Array) -> tuple[Values, Values]:
    """The parameter arguments of the log density, and the axis of rows in each, or None."""
    problem = coordinates.problem
    varying = {
        problem.model.linked.get(name, name) for name in (*coordinates.bases, *problem.offsets)
    }
    names = [problem.searched.linked.get(name, name) for name in problem.searched.constraints]
    axes = {name: 0 if name in varying else None for name in names}
    arguments = jax.vmap(coordinates.arguments, (_row_axes(coordinates), 0), axes)
    return arguments(coordinates.links(point, rows), rows.columns), axes


def log_terms(model: Model, columns: dict[str, Array], arguments: Values, axes: Any) -> Array:
    """Each row's log-likelihood, unweighted."""
    if model.facts.series:
        return log_term(model, columns, arguments)
    return jax.vmap(functools.partial(log_term, model), (0, axes))(columns, arguments)


def terms_at(coordinates: Coordinates, rows: Rows, point: Array) -> Array:
    arguments, axes = arguments_by_row(coordinates, rows, point)
    return log_terms(coordinates.problem.searched, rows.columns, arguments, axes)


def _row_axes(coordinates: Coordinates) -> dict[str, int | None]:
    return {name: 0 if name in coordinates.bases else None for name in coordinates.constraints}


def _differentiate_one_row(coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Staged:
    """One observation's term, its slope in each link, and its curvature in each pair."""
    names = list(coordinates.constraints)

    def term(links: dict[str, Array], row: dict[str, Array]) -> Array:
        return log_term(coordinates.problem.searched, row, coordinates.arguments(links, row))

    def along(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function and its partial derivative. The other tangents stay symbolic zeros."""
        return lambda links: jax.jvp(
            lambda link: function({**links, name: link}), (links[name],), (jnp.ones(()),)
        )

    def expand(links: dict[str, Array], row: dict[str, Array]) -> Any:
        traced_once = functools.partial(jax.jit(term), row=row)
        slopes, curvatures = {}, {}
        for first, second in itertools.combinations_with_replacement(names, 2):
            nested = along(second, along(first, traced_once))
            (value, slopes[first]), (_, curvatures[first, second]) = nested(links)
        return value, slopes, curvatures

    one_row = {name: jnp.zeros(column.shape[1:]) for name, column in rows.columns.items()}
    by_row = [name in coordinates.bases for name in sorted(names)]
    return Staged(expand, dict.fromkeys(names, jnp.zeros(())), one_row, on_cpu, by_row)


def _plain(staged: Staged, coordinates: Coordinates, rows: Rows) -> Objective:
    names = list(coordinates.constraints)
    sums = sum_over_rows(staged, rows.columns, rows.weights)

    def summed(point: Array) -> tuple[Array, Array, Array]:
        value, slopes, curvatures = sums(coordinates.split(point))
        hessian = [[curvatures.get((a, b), curvatures.get((b, a))) for b in names] for a in names]
        return value, jnp.array([slopes[name] for name in names]), jnp.array(hessian)

    return summed


def _with_designs(staged: Staged, coordinates: Coordinates, rows: Rows) -> Objective:
    """The chain rule through each linear predictor is a matrix product with its basis."""
    names, bases = list(coordinates.constraints), coordinates.bases
    features = jax.vmap(functools.partial(staged.prepare, staged.outputs))(rows.columns)
    finish = jax.vmap(functools.partial(staged.finish, staged.outputs), (_row_axes(coordinates), 0))

    def project(name: str, values: Array) -> Array:
        return bases[name].project(values) if name in bases else total(values)[None]

    def contract(first: str, second: str, values: Array) -> Array:
        if first in bases and second in bases:
            return bases[first].gram(bases[second], values)
        return project(first, values)[:, None] if first in bases else project(second, values)[None]

    def summed(point: Array) -> tuple[Array, Array, Array]:
        by_row = finish(once(coordinates.links(point, rows)), features)
        value, slopes, curvatures = staged.result([values * rows.weights for values in by_row])
        parts = {(a, b): contract(a, b, values) for (a, b), values in curvatures.items()}
        hessian = [
            [parts[a, b] if (a, b) in parts else parts[b, a].T for b in names] for a in names
        ]
        gradient = jnp.concatenate([project(name, slopes[name]) for name in names])
        return total(value), gradient, jnp.block(hessian)

    return summed


def _whole(coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Objective:
    """Sum first, and then differentiate: forward mode over reverse."""

    def loglik(point: Array, rows: Rows) -> Array:
        return total(terms_at(coordinates, rows, point) * rows.weights)

    def expand(point: Array, rows: Rows) -> tuple[Array, Array, Array]:
        def gradient_and_all(point: Array) -> tuple[Array, tuple[Array, Array]]:
            value, gradient = jax.value_and_grad(loglik)(point, rows)
            return gradient, (value, gradient)

        hessian, (value, gradient) = jax.jacfwd(gradient_and_all, has_aux=True)(point)
        return value, gradient, (hessian + hessian.T) / 2

    staged = Staged(expand, jnp.zeros(coordinates.problem.dimension), rows, on_cpu)
    features = staged.prepare(staged.outputs, rows)
    return lambda point: staged.result(staged.finish(staged.outputs, point, features))
