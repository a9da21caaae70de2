"""Inverse Gaussian: f(x) = sqrt(shape / (2 pi x^3)) exp(-shape (x - mu)^2 / (2 mu^2 x))."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    unless_known,
)
from jaxmle.modeling.support import POSITIVE
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
    log1mexp,
    softplus,
)
from jaxmle.special.incomplete import both_tails
from jaxmle.special.normal import log_mills_ratio, log_normal_cdf


@model(mu=positive, shape=positive)
def InverseGaussian(x: Array, log_mu: Array, log_shape: Array) -> Array:
    deviance = (x * jnp.exp(-log_mu) - 1) ** 2 * (1 / x)
    return 0.5 * (log_shape - jnp.exp(log_shape) * deviance) - LOG_ROOT_TWO_PI - 1.5 * jnp.log(x)


def _tails(x: Array, log_mu: Array, log_shape: Array) -> tuple[Array, Array]:
    """Phi(a) + exp(2 shape / mu) Phi(-b), through Mills ratios so that no term overflows."""
    root, ratio = jnp.sqrt(jnp.exp(log_shape) / x), x * jnp.exp(-log_mu)
    a, b = root * (ratio - 1), root * (ratio + 1)
    lower = log_normal_cdf(a) + softplus(log_mills_ratio(b) - log_mills_ratio(-a))
    upper = log_normal_cdf(-a) + log1mexp(log_mills_ratio(b) - log_mills_ratio(a))
    return both_tails(jnp.where(lower < upper, lower, upper), lower < upper)


def _closed_form(x: Array, weights: Array, known: Values) -> Values:
    mean = unless_known(known["mu"], average(x, weights))
    return {"mu": mean, "shape": 1 / average((x / mean - 1) ** 2 / x, weights)}


def _sample(key: Array, count: tuple[int, ...], log_mu: Array, log_shape: Array) -> Array:
    return jnp.exp(log_shape) * jax.random.wald(key, jnp.exp(log_mu - log_shape), count)


InverseGaussian = InverseGaussian.using(
    support=POSITIVE,
    tails=_tails,
    sample=_sample,
    closed_form=_closed_form,
    units={"mu": 1, "shape": 1},
    degenerate=is_constant,
)
