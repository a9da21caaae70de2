"""Log-logistic: P(X <= x) = 1 / (1 + (x / scale)^(-shape)), for x > 0."""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import logistic
from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
)
from jaxmle.modeling.support import POSITIVE


@model(shape=positive, scale=positive)
def LogLogistic(x: Array, log_shape: Array, log_scale: Array) -> Array:
    return logistic.Logistic.log_density(jnp.log(x), log_scale, -log_shape) - jnp.log(x)


def _quantile(probability: Array, log_shape: Array, log_scale: Array) -> Array:
    return jnp.exp(logistic.quantile(probability, log_scale, -log_shape))


def _start(x: Array, weights: Array) -> Values:
    parent = logistic.start(jnp.log(x), weights)
    return {"shape": 1 / parent["scale"], "scale": jnp.exp(parent["loc"])}


LogLogistic = LogLogistic.using(
    support=POSITIVE,
    tails=lambda x, log_shape, log_scale: logistic.tails(jnp.log(x), log_scale, -log_shape),
    quantile=_quantile,
    start=_start,
    units={"scale": 1},
    degenerate=is_constant,
)
