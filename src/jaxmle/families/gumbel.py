"""Gumbel, for maxima: P(X <= x) = exp(-exp(-z)), with z = (x - loc) / scale."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    total,
)
from jaxmle.special.elementary import (
    log1mexp_exp,
)

# With this many terms, one Newton step finishes a sample of 200.
_ORDER = 5


@model(loc=real, scale=positive)
def Gumbel(x: Array, loc: Array, log_scale: Array) -> Array:
    z = (x - loc) * jnp.exp(-log_scale)
    return -log_scale - z - jnp.exp(-z)


def tails(x: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    return -jnp.exp(-z), log1mexp_exp(-z)


def start(x: Array, weights: Array, precise: bool) -> Values:
    """Moments. A low outlier would put these far up an exponential wall, so it widens the scale."""
    mean = average(x, weights)
    variance = average((x - mean) ** 2, weights)
    widest = (mean - x.min()) / (2 + jnp.log1p(total(weights)))
    scale = jnp.maximum(jnp.sqrt(6 * variance) / math.pi, widest)
    if not precise:
        return {"loc": mean - np.euler_gamma * scale, "scale": scale}
    shift, sharpening = _polish((mean - x) * (1 / scale), weights)
    scale = scale / sharpening
    return {"loc": mean - shift * scale, "scale": scale}


def _polish(y: Array, weights: Array) -> tuple[Array, Array]:
    """The location and reciprocal scale t of standardised data, closer than moments give them.

    The best location is K(t) / t, where K(t) = log(mean(exp(t y))), and leaves a log-likelihood
    of log(t) - K(t). One pass over the data gives the series of K about t = 1.
    """
    series = lax.optimization_barrier(_tilted_cumulants(y, weights))

    def generating(t: Array) -> Array:
        return jnp.polyval(series[::-1], t - 1)

    def score(t: Array) -> Array:
        return 1 - t * jax.grad(generating)(t)

    def improve(_: Array, t: Array) -> Array:
        value, slope = jax.jvp(score, (t,), (jnp.ones(()),))
        return t - value / slope

    t = lax.fori_loop(0, 3, improve, jnp.ones(()))
    # Further out the series misleads, and the moments are the safer start.
    trusted = jnp.abs(t - 1) < 0.6
    return jnp.where(trusted, generating(t), np.euler_gamma), jnp.where(trusted, t, 1.0)


def _tilted_cumulants(y: Array, weights: Array) -> Array:
    """The Taylor coefficients of K, as the logarithm of its exponential's series."""
    tilted = lax.optimization_barrier(jnp.exp(y) * weights)
    mass = total(tilted)
    # Powers of y - 1, whose tilted mean is near 0, do not cancel.
    moments = [
        total(tilted * (y - 1) ** k) / (mass * math.factorial(k)) for k in range(1, _ORDER + 1)
    ]
    terms: list[Array] = []
    for n, moment in enumerate(moments, 1):
        terms.append(moment - sum(k / n * terms[k - 1] * moments[n - k - 1] for k in range(1, n)))
    return jnp.stack([jnp.log(mass / total(weights)), 1 + terms[0], *terms[1:]])


Gumbel = Gumbel.using(
    tails=tails,
    quantile=lambda probability, loc, log_scale: (
        loc - jnp.exp(log_scale) * jnp.log(-jnp.log(probability))
    ),
    start=start,
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
