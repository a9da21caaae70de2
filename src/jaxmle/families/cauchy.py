"""Cauchy: f(x) = 1 / (pi scale (1 + z^2)), with z = (x - loc) / scale."""

import math

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
    robust_location_and_scale,
)
from jaxmle.special.incomplete import both_tails


@model(loc=real, scale=positive)
def Cauchy(x: Array, loc: Array, log_scale: Array) -> Array:
    z = (x - loc) * jnp.exp(-log_scale)
    return -jnp.log1p(z * z) - (log_scale + math.log(math.pi))


def _tails(x: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    return both_tails(jnp.log(jnp.arctan2(1.0, jnp.where(z < 0, -z, z)) / math.pi), z < 0)


def _quantile(probability: Array, loc: Array, log_scale: Array) -> Array:
    lower = probability < 0.5
    distance = 1 / jnp.tan(math.pi * jnp.where(lower, probability, 1 - probability))
    return loc + jnp.exp(log_scale) * jnp.where(lower, -distance, distance)


def _start(x: Array, weights: Array) -> Values:
    loc, scale = robust_location_and_scale(x, weights)
    return {"loc": loc, "scale": scale}


Cauchy = Cauchy.using(
    tails=_tails,
    quantile=_quantile,
    start=_start,
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
