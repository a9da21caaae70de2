"""Rayleigh: P(X > x) = exp(-x^2 / (2 scale^2)), for x > 0."""

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
)
from jaxmle.modeling.support import POSITIVE


def _logsf(x: Array, log_scale: Array) -> Array:
    return -0.5 * jnp.exp(-2 * log_scale) * (x * x)


@model(scale=positive)
def Rayleigh(x: Array, log_scale: Array) -> Array:
    return jnp.log(x) - 2 * log_scale + _logsf(x, log_scale)


Rayleigh = Rayleigh.using(
    support=POSITIVE,
    logsf=_logsf,
    quantile=lambda probability, log_scale: (
        jnp.exp(log_scale) * jnp.sqrt(-2 * jnp.log1p(-probability))
    ),
    closed_form=lambda x, weights: {"scale": jnp.sqrt(average(x * x, weights) / 2)},
    units={"scale": 1},
)
