"""Laplace: f(x) = exp(-|x - loc| / scale) / (2 scale)."""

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
    average,
    is_constant,
    median,
    unless_known,
)
from jaxmle.special.incomplete import both_tails


@model(loc=real, scale=positive)
def Laplace(x: Array, loc: Array, log_scale: Array) -> Array:
    # With the sign, a point at loc adds 0 to the score, midway between its one-sided values.
    return -jnp.sign(x - loc) * (x - loc) * jnp.exp(-log_scale) - (log_scale + math.log(2))


def _tails(x: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    return both_tails(jnp.where(z < 0, z, -z) - math.log(2), z < 0)


def _quantile(probability: Array, loc: Array, log_scale: Array) -> Array:
    z = jnp.where(probability < 0.5, jnp.log(2 * probability), -jnp.log(2 - 2 * probability))
    return loc + jnp.exp(log_scale) * z


def _closed_form(x: Array, weights: Array, known: Values) -> Values:
    loc = unless_known(known["loc"], median(x, weights))
    return {"loc": loc, "scale": average(jnp.abs(x - loc), weights)}


Laplace = Laplace.using(
    tails=_tails,
    quantile=_quantile,
    closed_form=_closed_form,
    kinks={"loc": lambda loc, scale: scale**-2},
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
