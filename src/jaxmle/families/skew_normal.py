"""Skew normal: f(x) = 2 phi(z) Phi(skew z) / scale, with z = (x - loc) / scale."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import erf

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Internal, Values
from jaxmle.modeling.models import model
from jaxmle.modeling.reparameterization import reparameterize
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    mean_and_variance,
)
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
    log1mexp,
)
from jaxmle.special.incomplete import both_tails
from jaxmle.special.normal import log_normal_cdf
from jaxmle.special.numerical import log_integral


def _standard(z: Array, skew: Array) -> Array:
    return math.log(2) - LOG_ROOT_TWO_PI - 0.5 * z * z + log_normal_cdf(skew * z)


@model(loc=real, scale=positive, skew=real)
def SkewNormal(x: Array, loc: Array, log_scale: Array, skew: Array) -> Array:
    return _standard((x - loc) * jnp.exp(-log_scale), skew) - log_scale


def _tails(x: Array, loc: Array, log_scale: Array, skew: Array) -> tuple[Array, Array]:
    """Reflect to skew >= 0, and integrate the light tail. The rest follows from the normal."""
    sign = jnp.where(skew < 0, -1.0, 1.0)
    z, skew = sign * (x - loc) * jnp.exp(-log_scale), sign * skew
    left = z <= 0
    depth = jnp.where(left, -z, z)
    # The density falls by about 40 e-folds over this reach.
    root = jnp.sqrt(1 + skew**2)
    reach = lax.stop_gradient(80 / (root * (root * depth + jnp.hypot(root * depth, math.sqrt(80)))))
    light = log_integral(lambda u: _standard(-depth - u, skew), 0 * reach, reach)
    beyond = math.log(2) + log_normal_cdf(-depth)
    upper = beyond + log1mexp(light - beyond)
    middle = jnp.log(jnp.exp(light) + erf(jnp.where(left, 1.0, depth) * math.sqrt(0.5)))
    heavy = ~left & (upper < middle)
    return both_tails(jnp.where(left, light, jnp.where(heavy, upper, middle)), heavy ^ (sign > 0))


def _sample(key: Array, count: tuple[int, ...], loc: Array, log_scale: Array, skew: Array) -> Array:
    folded, plain = jax.random.normal(key, (2, *count))
    return loc + jnp.exp(log_scale) * (skew * jnp.abs(folded) + plain) / jnp.hypot(1, skew)


# Sizes of the skew, with the sign of the data's skewness or against it. The first is a minimum.
_SKEWS = (0.3, -1.5, 1.0, 6.0, -6.0, 60.0, -60.0)


def _start(x: Array, weights: Array, attempt: Array) -> Values:
    """Moments, kept away from skew 0, which is a stationary point for any data."""
    mean, variance = mean_and_variance(x, weights)
    skewness = jnp.clip(average(((x - mean) / jnp.sqrt(variance)) ** 3, weights), -0.9, 0.9)
    ratio = jnp.cbrt(jnp.abs(skewness) * 2 / (4 - math.pi))  # of the mean to the deviation
    size = ratio / jnp.sqrt(2 / math.pi * (1 + ratio**2) - ratio**2)
    size = jnp.where(attempt == 0, jnp.maximum(size, _SKEWS[0]), jnp.array(_SKEWS)[attempt])
    skew = jnp.where(skewness < 0, -size, size)
    shift = math.sqrt(2 / math.pi) * skew / jnp.hypot(1, skew)
    scale = jnp.sqrt(variance / (1 - shift**2))
    # A large skew is nearly a half-normal, whose edge must clear the data.
    edge = jnp.where(skew > 0, x.min(), x.max())
    loc = jnp.where(jnp.abs(skew) > 10, edge, mean - scale * shift)
    return {"loc": loc, "scale": scale, "skew": skew}


SkewNormal = SkewNormal.using(
    tails=_tails,
    sample=_sample,
    start=_start,
    search_below=math.inf,
    attempts=len(_SKEWS),
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)


def _outward(loc: Array, scale: Array, slant: Array) -> Values:
    return {"loc": loc, "scale": scale, "skew": jnp.sinh(slant)}


def _inward(loc: Array, scale: Array, skew: Array) -> Values:
    return {"loc": loc, "scale": scale, "slant": jnp.arcsinh(skew)}


# The likelihood nears its half-normal limit as a power of the skew, so search on a log-like scale.
_slanted = reparameterize(
    SkewNormal,
    "SkewNormal",
    {"loc": real, "scale": positive, "slant": real},
    to_parent=_outward,
    from_parent=_inward,
    units=SkewNormal.facts.units,
)
SkewNormal = SkewNormal.using(internal=Internal(_slanted, _outward, _inward))
