"""Gamma: f(x) = rate^shape x^(shape - 1) exp(-rate x) / gamma(shape), for x > 0."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.reparameterization import reparameterize
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.modeling.support import POSITIVE
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
)
from jaxmle.special.gamma import (
    stirling_remainder,
)
from jaxmle.special.incomplete import log_incomplete_gamma


@model(shape=positive, rate=positive)
def Gamma(x: Array, log_shape: Array, log_rate: Array) -> Array:
    # With y = x / mean this is shape (log(y) - y + 1) + ..., and stays linear in x and log(x).
    # `units` puts the mean near 1, where the first grouping keeps its digits at any shape.
    shape, log_factor = jnp.exp(log_shape), log_rate - log_shape
    deviance = jnp.where(
        jnp.abs(log_factor) < 1,
        (jnp.log(x) - (x - 1)) + (log_factor - x * jnp.expm1(log_factor)),
        jnp.log(x) + (log_factor + 1 - x * jnp.exp(log_factor)),
    )
    peak = 0.5 * log_shape - LOG_ROOT_TWO_PI - stirling_remainder(shape)
    return shape * deviance - jnp.log(x) + peak


def start(x: Array, weights: Array) -> Values:
    """The root of log(shape) - digamma(shape) = gap: Minka's approximation, polished."""
    mean = average(x, weights)
    gap = jnp.log(mean) - (mean - 1) - average(jnp.log(x) - (x - 1), weights)

    def excess(inverse_shape: Array) -> Array:
        return inverse_shape / 2 - jax.grad(stirling_remainder)(1 / inverse_shape) - gap

    def polish(_: Array, inverse_shape: Array) -> Array:
        value, slope = jax.jvp(excess, (inverse_shape,), (jnp.ones(()),))
        return inverse_shape - value / slope

    rough = 12 * gap / (3 - gap + jnp.sqrt((gap - 3) ** 2 + 24 * gap))
    shape = 1 / lax.fori_loop(0, 3, polish, rough)
    return {"shape": shape, "rate": shape / mean}


def sample(key: Array, count: tuple[int, ...], log_shape: Array, log_rate: Array) -> Array:
    return jnp.exp(jax.random.loggamma(key, jnp.exp(log_shape), count) - log_rate)


def tails(x: Array, log_shape: Array, log_rate: Array) -> tuple[Array, Array]:
    return log_incomplete_gamma(jnp.exp(log_shape), jnp.log(x) + log_rate)


Gamma = Gamma.using(
    support=POSITIVE,
    tails=tails,
    sample=sample,
    start=start,
    units={"rate": -1},
    degenerate=is_constant,
)

GammaMean = reparameterize(
    Gamma,
    "GammaMean",
    {"mu": positive, "shape": positive},
    to_parent=lambda mu, shape: {"shape": shape, "rate": shape / mu},
    from_parent=lambda shape, rate: {"mu": shape / rate, "shape": shape},
    units={"mu": 1},
)
