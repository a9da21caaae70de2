"""Logistic: P(X <= x) = 1 / (1 + exp(-z)), with z = (x - loc) / scale."""

import math

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import logit

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.special.elementary import (
    softplus,
)


@model(loc=real, scale=positive)
def Logistic(x: Array, loc: Array, log_scale: Array) -> Array:
    z = (x - loc) * jnp.exp(-log_scale)
    return z - 2 * softplus(z) - log_scale


def tails(x: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    return -softplus(-z), -softplus(z)


def quantile(probability: Array, loc: Array, log_scale: Array) -> Array:
    return loc + jnp.exp(log_scale) * logit(probability)


def start(x: Array, weights: Array) -> Values:
    mean = average(x, weights)
    return {"loc": mean, "scale": average(jnp.abs(x - mean), weights) / math.log(4)}


Logistic = Logistic.using(
    tails=tails,
    quantile=quantile,
    start=start,
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
