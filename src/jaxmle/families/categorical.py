"""Categorical: P(X = i) = p[i], for the codes i = 0, 1, ..., k - 1."""

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    simplex,
)
from jaxmle.modeling.models import Model, model, open_sized
from jaxmle.modeling.summaries import (
    average,
)
from jaxmle.modeling.support import Support
from jaxmle.special.incomplete import both_tails

MOST_CATEGORIES = 200


def _mass(chosen: Array, p: Array) -> Array:
    return jnp.where(chosen, p, 0.0).sum(axis=-1)


def _log_mass(x: Array, p: Array) -> Array:
    return jnp.log(_mass(x[..., None] == jnp.arange(p.shape[-1]), p))


def _tails(x: Array, p: Array) -> tuple[Array, Array]:
    reached = x[..., None] >= jnp.arange(p.shape[-1])
    lower, upper = _mass(reached, p), _mass(~reached, p)
    return both_tails(jnp.log(jnp.minimum(lower, upper)), lower < upper)


def _quantile(probability: Array, p: Array) -> Array:
    passed = jnp.cumsum(p, axis=-1)[..., :-1] < probability[..., None] * (1 - 1e-14)
    return passed.sum(axis=-1).astype(p.dtype)


_CODES = Support(
    f"whole-number codes from 0 to {MOST_CATEGORIES - 1}",
    low=0,
    high=MOST_CATEGORIES - 1,
    closed=True,
    discrete=True,
    remedy="Number the categories with np.unique(x, return_inverse=True).",
)


@open_sized
def Categorical(length: int) -> Model:
    return model(p=simplex(length))(_log_mass).using(
        support=_CODES,
        tails=_tails,
        quantile=_quantile,
        closed_form=lambda x, weights: {"p": average(x[:, None] == jnp.arange(length), weights)},
    )
