"""Lognormal: log(X) is normal with mean mu and standard deviation sigma."""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import normal
from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
)
from jaxmle.modeling.support import POSITIVE


@model(mu=real, sigma=positive)
def LogNormal(x: Array, mu: Array, log_sigma: Array) -> Array:
    return normal.Normal.log_density(jnp.log(x), mu, log_sigma) - jnp.log(x)


LogNormal = LogNormal.using(
    support=POSITIVE,
    tails=lambda x, **arguments: normal.tails(jnp.log(x), **arguments),
    quantile=lambda probability, **arguments: jnp.exp(normal.quantile(probability, **arguments)),
    closed_form=lambda x, weights, known: normal.closed_form(jnp.log(x), weights, known),
    degenerate=is_constant,
)
