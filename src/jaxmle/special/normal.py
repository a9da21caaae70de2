"""The normal tail, with derivatives that stay right far out (those of JAX 0.10 do not)."""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxmle.special.elementary import LOG_ROOT_TWO_PI
from jaxmle.special.rules import polynomial, univariate

# From here on, 18 terms of the asymptotic series reach rounding level.
_FAR = 12.0
_MILLS_SERIES = [(-1) ** k * math.prod(range(1, 2 * k, 2)) * 1.0 for k in range(18)]


def _far_log_mills(z: Array) -> Array:
    return jnp.log(polynomial(_MILLS_SERIES, 1 / (z * z))) - jnp.log(z)


@univariate
def log_normal_cdf(z: Array) -> Array:
    """The log of the standard normal distribution function."""
    far, upper = z < -_FAR, z > 0
    distance = jnp.where(far, -z, _FAR)
    tail = 0.5 * lax.erfc(jnp.where(far, 0.0, jnp.where(upper, z, -z)) * math.sqrt(0.5))
    near = jnp.where(upper, jnp.log1p(-tail), jnp.log(jnp.where(upper, 1.0, tail)))
    return jnp.where(far, _far_log_mills(distance) - 0.5 * distance**2 - LOG_ROOT_TWO_PI, near)


@univariate
def log_mills_ratio(z: Array) -> Array:
    """The log of the standard normal's upper tail over its density."""
    far = z > _FAR
    near = jnp.where(far, 0.0, z)
    direct = log_normal_cdf(-near) + 0.5 * near**2 + LOG_ROOT_TWO_PI
    return jnp.where(far, _far_log_mills(jnp.where(far, z, _FAR)), direct)
