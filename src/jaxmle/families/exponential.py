"""Exponential: f(x) = rate exp(-rate x), for x >= 0."""

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
)
from jaxmle.modeling.support import NONNEGATIVE


@model(rate=positive)
def Exponential(x: Array, log_rate: Array) -> Array:
    return log_rate - jnp.exp(log_rate) * x


Exponential = Exponential.using(
    support=NONNEGATIVE,
    logsf=lambda x, log_rate: -jnp.exp(log_rate) * x,
    quantile=lambda probability, log_rate: -jnp.log1p(-probability) * jnp.exp(-log_rate),
    closed_form=lambda x, weights: {"rate": 1 / average(x, weights)},
    units={"rate": -1},
)
