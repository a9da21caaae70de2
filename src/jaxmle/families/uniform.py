"""Uniform: f(x) = 1 / (high - low), for low <= x <= high."""

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    real,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    is_constant,
)
from jaxmle.special.incomplete import both_tails


@model(low=real, high=real)
def Uniform(x: Array, low: Array, high: Array) -> Array:
    return jnp.where((x >= low) & (x <= high), -jnp.log(high - low), -jnp.inf)


def _tails(x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    inside = jnp.where((x > low) & (x < high), x, (low + high) / 2)
    lower = inside - low < high - inside
    near = jnp.log(jnp.where(lower, inside - low, high - inside) / (high - low))
    return clamp_tails(*both_tails(near, lower), x <= low, x >= high)


Uniform = Uniform.using(
    tails=_tails,
    quantile=lambda probability, low, high: low + probability * (high - low),
    closed_form=lambda x, weights: {"low": x.min(), "high": x.max()},
    edges=("low", "high"),
    degenerate=is_constant,
)
