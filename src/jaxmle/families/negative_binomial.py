"""Negative binomial, with mean mu and variance mu + mu^2 / size."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.families import poisson
from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    mean_and_variance,
)
from jaxmle.modeling.support import COUNTS
from jaxmle.special.elementary import (
    log1p_ratio,
)
from jaxmle.special.gamma import (
    log_gamma,
    log_gamma_ratio,
)
from jaxmle.special.incomplete import log_incomplete_beta


@model(mu=positive, size=positive)
def NegativeBinomial(x: Array, log_mu: Array, log_size: Array) -> Array:
    # The Poisson form, with corrections that keep their digits as they vanish at a large size.
    mu = jnp.exp(log_mu)
    inverse_size = jnp.exp(-log_size)
    shrunk_mean = mu * (1 + x * inverse_size) * log1p_ratio(mu * inverse_size)
    return x * log_mu - shrunk_mean + log_gamma_ratio(jnp.exp(log_size), x) - log_gamma(x + 1)


def _tails(x: Array, log_mu: Array, log_size: Array) -> tuple[Array, Array]:
    log_size = jnp.minimum(log_size, 80.0)  # Poisson to rounding from here on
    return log_incomplete_beta(jnp.exp(log_size), x + 1, log_size - log_mu)


def _sample(key: Array, count: tuple[int, ...], log_mu: Array, log_size: Array) -> Array:
    first, second = jax.random.split(key)
    log_size = jnp.minimum(log_size, 80.0)
    mixing = jax.random.loggamma(first, jnp.exp(log_size), count) - log_size
    return poisson.sample(second, count, log_mu + mixing)


def _start(x: Array, weights: Array) -> Values:
    mean, variance = mean_and_variance(x, weights)
    excess = variance - mean
    return {"mu": mean, "size": mean**2 / jnp.where(excess > 1e-12 * mean, excess, 0.01 * mean)}


NegativeBinomial = NegativeBinomial.using(
    support=COUNTS, tails=_tails, sample=_sample, start=_start, rough_link={"mu": poisson.rough_log}
)
