"""The outer products of the rows' scores, from which robust covariances follow."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.keys import CLUSTER
from jaxmle.solve.objective import terms_at
from jaxmle.solve.rows import Rows


def score_products(coordinates: Coordinates, rows: Rows, point: Array, free: Array) -> Array:
    """Summed over rows, or over clusters. NaN for a lone cluster, whose score is always 0."""
    scores = jax.jacfwd(lambda point: terms_at(coordinates, rows, point))(point)
    scores = jnp.where(free & (rows.weights != 0)[:, None], scores, 0.0)
    weighted = scores * rows.weights[:, None]
    if CLUSTER not in rows.columns:
        return weighted.T @ scores
    labels = rows.columns[CLUSTER]
    sums = jax.ops.segment_sum(weighted, jnp.searchsorted(jnp.sort(labels), labels), len(labels))
    return jnp.where(labels.min() < labels.max(), sums.T @ sums, jnp.nan)
