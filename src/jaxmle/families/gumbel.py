"""Gumbel, for maxima: P(X <= x) = exp(-exp(-z)), with z = (x - loc) / scale."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    total,
)
from jaxmle.special.elementary import (
    log1mexp_exp,
)


@model(loc=real, scale=positive)
def Gumbel(x: Array, loc: Array, log_scale: Array) -> Array:
    z = (x - loc) * jnp.exp(-log_scale)
    return -log_scale - z - jnp.exp(-z)


def tails(x: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    return -jnp.exp(-z), log1mexp_exp(-z)


def start(x: Array, weights: Array) -> Values:
    """Moments. A low outlier would put these far up an exponential wall, so it widens the scale."""
    mean = average(x, weights)
    variance = average((x - mean) ** 2, weights)
    widest = (mean - x.min()) / (2 + jnp.log1p(total(weights)))
    scale = jnp.maximum(jnp.sqrt(6 * variance) / math.pi, widest)
    return {"loc": mean - np.euler_gamma * scale, "scale": scale}


Gumbel = Gumbel.using(
    tails=tails,
    quantile=lambda probability, loc, log_scale: (
        loc - jnp.exp(log_scale) * jnp.log(-jnp.log(probability))
    ),
    start=start,
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
