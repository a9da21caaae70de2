"""Multivariate normal, with a mean vector and a covariance matrix."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular

from jaxmle.modeling.constraints import (
    covariance,
    vector,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import Model, model, open_sized
from jaxmle.modeling.summaries import (
    mean_and_variance,
    total,
    unless_known,
)
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
)


def _log_density(x: Array, mean: Array, cov: Array) -> Array:
    factor = jnp.linalg.cholesky(cov)
    identity = jnp.broadcast_to(jnp.eye(cov.shape[-1]), cov.shape)
    z = jnp.einsum("...ij,...j->...i", solve_triangular(factor, identity, lower=True), x - mean)
    log_diagonal = jnp.log(jnp.diagonal(factor, axis1=-2, axis2=-1))
    return -0.5 * (z * z).sum(axis=-1) - (log_diagonal + LOG_ROOT_TWO_PI).sum(axis=-1)


def _closed_form(x: Array, weights: Array, known: Values) -> Values:
    mean = unless_known(known["mean"], mean_and_variance(x, weights)[0])
    residuals = x - mean
    return {"mean": mean, "cov": (residuals.T * weights) @ residuals / total(weights)}


def _lies_in_a_plane(x: np.ndarray) -> np.ndarray:
    """Too few rows, or a column that the others determine, to rounding."""
    residuals = x - np.fmin.reduce(x, axis=1, keepdims=True)
    spread = np.fmax.reduce(residuals, axis=1, keepdims=True)
    scaled = residuals / np.where(spread > 0, spread, 1)
    centred = np.nan_to_num(scaled - np.nanmean(scaled, axis=1, keepdims=True))
    return np.linalg.matrix_rank(centred, rtol=1e-10) < x.shape[-1]


@open_sized
def MultivariateNormal(length: int) -> Model:
    return model(mean=vector(length), cov=covariance(length))(_log_density).using(
        sample=lambda key, count, mean, cov: jax.random.multivariate_normal(key, mean, cov, count),
        closed_form=_closed_form,
        degenerate=_lies_in_a_plane,
        event_ndim=1,
    )
