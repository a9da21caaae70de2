"""Normal: f(x) = exp(-z^2 / 2) / (sigma sqrt(2 pi)), with z = (x - mu) / sigma."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtri

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.reparameterization import reparameterize
from jaxmle.modeling.summaries import (
    is_constant,
    mean_and_variance,
    unless_known,
)
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
)
from jaxmle.special.normal import log_normal_cdf


@model(mu=real, sigma=positive)
def Normal(x: Array, mu: Array, log_sigma: Array) -> Array:
    z = (x - mu) * jnp.exp(-log_sigma)
    return -0.5 * z * z - (log_sigma + LOG_ROOT_TWO_PI)


def tails(x: Array, mu: Array, log_sigma: Array) -> tuple[Array, Array]:
    z = (x - mu) * jnp.exp(-log_sigma)
    return log_normal_cdf(z), log_normal_cdf(-z)


def quantile(probability: Array, mu: Array, log_sigma: Array) -> Array:
    return mu + jnp.exp(log_sigma) * ndtri(probability)


def closed_form(x: Array, weights: Array, known: Values) -> Values:
    mean, variance = mean_and_variance(x, weights)
    mu = unless_known(known["mu"], mean)
    return {"mu": mu, "sigma": jnp.sqrt(variance + (mean - mu) ** 2)}


Normal = Normal.using(
    tails=tails,
    quantile=quantile,
    closed_form=closed_form,
    units={"mu": 1, "sigma": 1},
    degenerate=is_constant,
)

NormalVariance = reparameterize(
    Normal,
    "NormalVariance",
    {"mu": real, "variance": positive},
    to_parent=lambda mu, variance: {"mu": mu, "sigma": jnp.sqrt(variance)},
    from_parent=lambda mu, sigma: {"mu": mu, "variance": sigma**2},
    units={"mu": 1, "variance": 2},
)
