"""Poisson: P(X = x) = rate^x exp(-rate) / x!."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
)
from jaxmle.modeling.support import COUNTS
from jaxmle.special.gamma import (
    log_gamma,
)
from jaxmle.special.incomplete import log_incomplete_gamma


@model(rate=positive)
def Poisson(x: Array, log_rate: Array) -> Array:
    return x * log_rate - jnp.exp(log_rate) - log_gamma(x + 1)


def rough_log(x: Array, _: Any) -> Array:
    return jnp.log(x + 0.5)


def tails(x: Array, log_rate: Array) -> tuple[Array, Array]:
    return log_incomplete_gamma(x + 1, log_rate)[::-1]


def sample(key: Array, count: tuple[int, ...], log_rate: Array) -> Array:
    """JAX draws in float32, which biases large rates, so first skip to a late arrival."""

    def skip(state: tuple[Array, ...]) -> tuple[Array, ...]:
        key, arrivals, rate = state
        key, spare = jax.random.split(key)
        skipped = jnp.where(large(rate), jnp.floor(rate - 9 * jnp.sqrt(rate)), 0.0)
        elapsed = jnp.where(large(rate), jax.random.gamma(spare, jnp.maximum(skipped, 1)), 0.0)
        return key, arrivals + skipped, rate - elapsed

    def large(rate: Array) -> Array:
        return (rate > 1000) & (rate < jnp.inf)

    first: tuple[Array, ...] = (key, jnp.zeros(count), jnp.broadcast_to(jnp.exp(log_rate), count))
    key, arrivals, rate = lax.while_loop(lambda state: large(state[2]).any(), skip, first)
    return arrivals + jax.random.poisson(key, rate)


Poisson = Poisson.using(
    support=COUNTS,
    rough_link={"rate": rough_log},
    tails=tails,
    sample=sample,
    closed_form=lambda x, weights: {"rate": average(x, weights)},
)
