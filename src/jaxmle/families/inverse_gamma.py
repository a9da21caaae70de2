"""Inverse gamma: 1 / X is gamma with this shape, and a rate equal to this scale."""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import gamma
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
def InverseGamma(x: Array, log_shape: Array, log_scale: Array) -> Array:
    return gamma.Gamma.log_density(1 / x, log_shape, log_scale) - 2 * jnp.log(x)


def _start(x: Array, weights: Array) -> Values:
    parent = gamma.start(1 / x, weights)
    return {"shape": parent["shape"], "scale": parent["rate"]}


InverseGamma = InverseGamma.using(
    support=POSITIVE,
    tails=lambda x, log_shape, log_scale: gamma.tails(1 / x, log_shape, log_scale)[::-1],
    sample=lambda key, count, log_shape, log_scale: (
        1 / gamma.sample(key, count, log_shape, log_scale)
    ),
    start=_start,
    units={"scale": 1},
    degenerate=is_constant,
)
