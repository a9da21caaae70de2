"""Generalised extreme value: P(X <= x) = exp(-(1 + shape z)^(-1 / shape)), z = (x - loc) / scale.

A positive shape is the heavy tail, and shape 0 is the Gumbel.
"""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import gumbel
from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
    robust_location_and_scale,
    total,
)
from jaxmle.special.elementary import (
    expm1_ratio,
    log1p_ratio,
)

SIGN_NOTE = "shape > 0 is the heavy tail, as in R; scipy's genextreme has the opposite sign."


def reduce(z: Array, shape: Array) -> tuple[Array, Array]:
    """log(1 + shape z) / shape, smooth through shape 0, and whether z is inside the support."""
    inside = shape * z > -1
    z = jnp.where(inside, z, 0.0)
    return z * log1p_ratio(shape * z), inside


def expand(reduced: Array, shape: Array) -> Array:
    """The inverse of `reduce`. An infinite argument gives the end of the support."""
    endless = jnp.isinf(reduced)
    finite = jnp.where(endless, 0.0, reduced)
    bounded = endless & (shape * jnp.sign(reduced) < 0)
    end = jnp.where(bounded, -1 / jnp.where(bounded, shape, 1.0), reduced)
    return jnp.where(endless, end, finite * expm1_ratio(shape * finite))


@model(loc=real, scale=positive, shape=real)
def GEV(x: Array, loc: Array, log_scale: Array, shape: Array) -> Array:
    reduced, inside = reduce((x - loc) * jnp.exp(-log_scale), shape)
    return jnp.where(inside, -log_scale - (1 + shape) * reduced - jnp.exp(-reduced), -jnp.inf)


def _tails(x: Array, loc: Array, log_scale: Array, shape: Array) -> tuple[Array, Array]:
    reduced, inside = reduce((x - loc) * jnp.exp(-log_scale), shape)
    lower, upper = gumbel.tails(reduced, jnp.zeros(()), jnp.zeros(()))
    return clamp_tails(lower, upper, ~inside & (shape > 0), ~inside & (shape < 0))


def _quantile(probability: Array, loc: Array, log_scale: Array, shape: Array) -> Array:
    return loc + jnp.exp(log_scale) * expand(-jnp.log(-jnp.log(probability)), shape)


def start_at_shape(x: Array, weights: Array, shape: Array) -> Values:
    """Match the bulk of the data, then widen the scale until every point is well inside."""
    centre, spread = robust_location_and_scale(x, weights)
    loc = centre - 0.35 * spread
    count = 1 + total(weights)
    lowest = (x.min() - loc) / expand(-jnp.log(2 + jnp.log(count)), shape)
    highest = (x.max() - loc) / expand(8 + jnp.log(count), shape)
    scale = jnp.maximum(1.25 * spread, jnp.maximum(lowest, jnp.where(shape < 0, 1.1 * highest, 0)))
    return {"loc": loc, "scale": scale, "shape": shape}


_SHAPES = (0.05, -0.3, 0.5, -0.7, 1.5)

GEV = GEV.using(
    tails=_tails,
    quantile=_quantile,
    start=lambda x, weights, attempt: start_at_shape(x, weights, jnp.array(_SHAPES)[attempt]),
    attempts=len(_SHAPES),
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
    # A search that lingers at a huge shape is squeezing the lower end onto the least value.
    unbounded=lambda loc, scale, shape: (shape < -1) | (shape > 4),
    note=SIGN_NOTE,
)
