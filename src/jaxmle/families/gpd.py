"""Generalised Pareto: P(X > x) = (1 + shape x / scale)^(-1 / shape), for x >= 0."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.families import gev
from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.modeling.support import NONNEGATIVE
from jaxmle.special.elementary import (
    log1mexp,
)


@model(scale=positive, shape=real)
def GPD(x: Array, log_scale: Array, shape: Array) -> Array:
    reduced, inside = gev.reduce(x * jnp.exp(-log_scale), shape)
    return jnp.where(inside, -log_scale - (1 + shape) * reduced, -jnp.inf)


def _tails(x: Array, log_scale: Array, shape: Array) -> tuple[Array, Array]:
    reduced, inside = gev.reduce(x * jnp.exp(-log_scale), shape)
    reduced = jnp.where(inside, reduced, 1.0)
    return clamp_tails(log1mexp(-reduced), -reduced, False, ~inside)


def _quantile(probability: Array, log_scale: Array, shape: Array) -> Array:
    return jnp.exp(log_scale) * gev.expand(-jnp.log1p(-probability), shape)


_SHAPES = (0.1, -0.4, 1.0, -0.8, 4.0)


def _start(x: Array, weights: Array, attempt: Array) -> Values:
    """A scale from the geometric mean, which a heavy tail does not inflate."""
    shape = jnp.array(_SHAPES)[attempt]
    typical = jnp.exp(average(jnp.log(jnp.where(x > 0, x, 1.0)), weights * (x > 0)))
    scale = typical * jnp.exp(np.euler_gamma - 0.5 * shape)
    return {"scale": jnp.maximum(scale, -1.1 * shape * x.max()), "shape": shape}


GPD = GPD.using(
    support=dataclasses.replace(
        NONNEGATIVE, remedy="Pass the excesses over a threshold: x[x > threshold] - threshold."
    ),
    tails=_tails,
    quantile=_quantile,
    start=_start,
    attempts=len(_SHAPES),
    units={"scale": 1},
    degenerate=is_constant,
    unbounded=lambda scale, shape: shape < -1,
    note=gev.SIGN_NOTE,
)
