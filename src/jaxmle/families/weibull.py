"""Weibull: P(X > x) = exp(-(x / scale)^shape), for x > 0."""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import gumbel
from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
)
from jaxmle.modeling.support import POSITIVE
from jaxmle.special.elementary import (
    log1mexp_exp,
)


@model(shape=positive, scale=positive)
def Weibull(x: Array, log_shape: Array, log_scale: Array) -> Array:
    z = jnp.exp(log_shape) * (jnp.log(x) - log_scale)
    return log_shape + z - jnp.exp(z) - jnp.log(x)


def tails(x: Array, log_shape: Array, log_scale: Array) -> tuple[Array, Array]:
    z = jnp.exp(log_shape) * (jnp.log(x) - log_scale)
    return log1mexp_exp(z), -jnp.exp(z)


def quantile(probability: Array, log_shape: Array, log_scale: Array) -> Array:
    return jnp.exp(log_scale + jnp.log(-jnp.log1p(-probability)) * jnp.exp(-log_shape))


def start(x: Array, weights: Array, precise: bool) -> Values:
    """Minus the log of a Weibull variable is Gumbel."""
    parent = gumbel.start(-jnp.log(x), weights, precise)
    return {"shape": 1 / parent["scale"], "scale": jnp.exp(-parent["loc"])}


Weibull = Weibull.using(
    support=POSITIVE,
    tails=tails,
    quantile=quantile,
    start=start,
    units={"scale": 1},
    degenerate=is_constant,
)
