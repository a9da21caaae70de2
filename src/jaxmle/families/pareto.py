"""Pareto: P(X > x) = (scale / x)^shape, for x >= scale."""

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    unless_known,
)
from jaxmle.modeling.support import POSITIVE


def _logsf(x: Array, shape: Array, scale: Array) -> Array:
    return -shape * jnp.log1p(jnp.where(x >= scale, x - scale, 0.0) / scale)


@model(shape=positive, scale=positive)
def Pareto(x: Array, shape: Array, scale: Array) -> Array:
    return jnp.where(x >= scale, jnp.log(shape) - jnp.log(x) + _logsf(x, shape, scale), -jnp.inf)


def _closed_form(x: Array, weights: Array, known: Values) -> Values:
    scale = unless_known(known["scale"], x.min())
    return {"shape": 1 / average(jnp.log1p((x - scale) / scale), weights), "scale": scale}


Pareto = Pareto.using(
    support=POSITIVE,
    logsf=_logsf,
    quantile=lambda probability, shape, scale: scale * jnp.exp(-jnp.log1p(-probability) / shape),
    closed_form=_closed_form,
    edges=("scale",),
    degenerate=is_constant,
)
