"""A mixture's components: their order, and whether one has closed on a few points."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.keys import EVENT, X
from jaxmle.solve.objective import arguments_by_row
from jaxmle.solve.problem import Problem
from jaxmle.solve.rows import Rows

_NARROW = math.log(10)
_ISOLATED = 10.0


def component_order(problem: Problem, point: Any) -> Any:
    """The components by rank, for NumPy or JAX points along the last axis."""
    components, count = (
        problem.model.facts.components,
        problem.model.constraints["weights"].shape[0],
    )
    assert components
    (place,) = (block.in_point for block in problem.blocks if block.name == components.key)
    # Links rise with their parameters, and a formula's first coordinate is its mean level.
    keys = point[..., place].reshape(*point.shape[:-1], count, -1)[..., 0]
    return (components.sign * keys).argsort(axis=-1, stable=True)


def has_collapsed(coordinates: Coordinates, rows: Rows, point: Array) -> Array | bool:
    """Whether a component is a narrow spike on a few rows that the others could explain.

    Any rows that happen to lie close together make such a maximum, so it means nothing.
    """
    model = coordinates.problem.model
    components = model.facts.components
    if components is None or model.facts.support.discrete:
        return False

    def evaluate(row: dict[str, Array], arguments: dict[str, Array]) -> tuple[Array, Array]:
        covariates = {name: row[name] for name in model.covariates}
        return components.log_densities(row[X], **arguments, **covariates)

    arguments, axes = arguments_by_row(coordinates, rows, point)
    log_weights, heights = jax.vmap(evaluate, (0, axes))(rows.columns, arguments)
    joint = log_weights + heights
    shares = jax.nn.softmax(joint, axis=1) * (rows.weights * rows.columns.get(EVENT, 1))[:, None]
    counts = shares.sum(axis=0)

    def mean(values: Array) -> Array:
        return jnp.where(shares > 0, shares * values, 0.0).sum(axis=0) / counts

    others = jnp.where(jnp.eye(len(counts)), -jnp.inf, joint[:, None, :]).max(axis=2)
    lowest = jnp.nanmin(mean(heights))
    few = counts < components.dimension + 1.5
    return (few & (mean(heights) > lowest + _NARROW) & (mean(others) > lowest - _ISOLATED)).any()
