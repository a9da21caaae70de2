"""Three-parameter Weibull: X - loc is Weibull with this shape and scale."""

import jax.numpy as jnp
from jax import Array

from jaxmle.families import gev, weibull
from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.facts import Internal, Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)


@model(shape=positive, scale=positive, loc=real)
def Weibull3(x: Array, log_shape: Array, log_scale: Array, loc: Array) -> Array:
    inside = x > loc
    value = weibull.Weibull.log_density(jnp.where(inside, x - loc, 1.0), log_shape, log_scale)
    return jnp.where(inside, value, -jnp.inf)


def _tails(x: Array, log_shape: Array, log_scale: Array, loc: Array) -> tuple[Array, Array]:
    inside = x > loc
    lower, upper = weibull.tails(jnp.where(inside, x - loc, 1.0), log_shape, log_scale)
    return clamp_tails(lower, upper, ~inside, False)


# Minus a Weibull variable is GEV. In those terms the ridge along which all three parameters run
# to infinity is a straight line, and nothing cancels on it.
@model(shape=positive, spread=positive, centre=real)
def _reflected(x: Array, log_shape: Array, log_spread: Array, centre: Array) -> Array:
    return gev.GEV.log_density(-x, -centre, log_spread, -jnp.exp(-log_shape))


def _outward(shape: Array, spread: Array, centre: Array) -> Values:
    return {"shape": shape, "scale": shape * spread, "loc": centre - shape * spread}


def _inward(shape: Array, scale: Array, loc: Array) -> Values:
    return {"shape": shape, "spread": scale / shape, "centre": loc + scale}


_MARGINS = (0.3, 3.0, 0.02, 30.0)


def _start(x: Array, weights: Array, attempt: Array) -> Values:
    lowest = x.min()
    loc = lowest - jnp.array(_MARGINS)[attempt] * average(x - lowest, weights)
    return {**weibull.start(x - loc, weights, False), "loc": loc}


Weibull3 = Weibull3.using(
    tails=_tails,
    quantile=lambda probability, loc, **rest: loc + weibull.quantile(probability, **rest),
    start=_start,
    attempts=len(_MARGINS),
    units={"scale": 1, "loc": 1},
    degenerate=is_constant,
    unbounded=lambda shape, scale, loc: shape < 1,
    internal=Internal(_reflected.using(units={"spread": 1, "centre": 1}), _outward, _inward),
)
