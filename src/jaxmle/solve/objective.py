"""The mean negative log-likelihood of one dataset, with its gradient and Hessian by autodiff."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.summaries import total
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.incomplete import log_term
from jaxmle.solve.rows import Rows
from jaxmle.solve.staging import Staged
from jaxmle.solve.summation import sum_over_rows

Objective = Callable[[Array], tuple[Array, Array, Array]]
Term = Callable[[dict[str, Array], dict[str, Array]], Array]

# Derivatives of one observation take a pass for each pair of parameters.
_MOST_SCALARS = 4


def build_objective(coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Objective:
    """The value leaves out the constant that `rows.scale` adds."""
    model = coordinates.problem.searched

    def term(links: dict[str, Array], row: dict[str, Array]) -> Array:
        return log_term(model, row, coordinates.arguments(links))

    scalars = all(not constraint.shape for constraint in model.constraints.values())
    by_observation = scalars and len(model.constraints) <= _MOST_SCALARS
    summed = (_by_observation if by_observation else _whole)(term, coordinates, rows, on_cpu)

    def objective(point: Array) -> tuple[Array, Array, Array]:
        value, gradient, hessian = (part * (-1 / rows.nobs) for part in summed(point))
        if not coordinates.problem.transform:
            value = jnp.where(coordinates.is_inside(point), value, jnp.nan)
        return value, gradient, hessian

    return objective


def _by_observation(term: Term, coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Objective:
    """Differentiate one observation's term in each scalar parameter, and then sum."""
    names = [block.name for block in coordinates.blocks]
    pairs = list(itertools.combinations_with_replacement(names, 2))

    def along(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function and its partial derivative. The other tangents stay symbolic zeros."""
        return lambda links: jax.jvp(
            lambda link: function({**links, name: link}), (links[name],), (jnp.ones(()),)
        )

    def expand(links: dict[str, Array], row: dict[str, Array]) -> Any:
        traced_once = functools.partial(jax.jit(term), row=row)
        slopes, curvatures = {}, {}
        for first, second in pairs:
            nested = along(second, along(first, traced_once))
            (value, slopes[first]), (_, curvatures[first, second]) = nested(links)
        return value, slopes, curvatures

    one_row = {name: jnp.zeros(column.shape[1:]) for name, column in rows.columns.items()}
    staged = Staged(expand, dict.fromkeys(names, jnp.zeros(())), one_row, on_cpu)
    sums = sum_over_rows(staged, rows.columns, rows.weights)

    def summed(point: Array) -> tuple[Array, Array, Array]:
        value, slopes, curvatures = sums(coordinates.split(point))
        hessian = [[curvatures.get((a, b), curvatures.get((b, a))) for b in names] for a in names]
        return value, jnp.array([slopes[name] for name in names]), jnp.array(hessian)

    return summed


def _whole(term: Term, coordinates: Coordinates, rows: Rows, on_cpu: bool) -> Objective:
    """Sum first, and then differentiate: forward mode over reverse."""

    def loglik(point: Array, data: tuple[dict[str, Array], Array]) -> Array:
        columns, weights = data
        return total(jax.vmap(term, (None, 0))(coordinates.split(point), columns) * weights)

    def expand(point: Array, data: Any) -> tuple[Array, Array, Array]:
        def gradient_and_all(point: Array) -> tuple[Array, tuple[Array, Array]]:
            value, gradient = jax.value_and_grad(loglik)(point, data)
            return gradient, (value, gradient)

        hessian, (value, gradient) = jax.jacfwd(gradient_and_all, has_aux=True)(point)
        return value, gradient, (hessian + hessian.T) / 2

    data = (rows.columns, rows.weights)
    staged = Staged(expand, jnp.zeros(coordinates.problem.dimension), data, on_cpu)
    features = staged.prepare(staged.outputs, data)
    return lambda point: staged.result(staged.finish(staged.outputs, point, features))
