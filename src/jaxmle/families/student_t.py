"""Student t: f(x) is proportional to (1 + z^2 / df)^(-(df + 1) / 2), z = (x - loc) / scale."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
    real,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
    robust_location_and_scale,
)
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
    log1p_ratio,
)
from jaxmle.special.gamma import (
    log_gamma_ratio,
)
from jaxmle.special.incomplete import both_tails, log_incomplete_beta


@model(df=positive, loc=real, scale=positive)
def StudentT(x: Array, log_df: Array, loc: Array, log_scale: Array) -> Array:
    # Written in 1 / df, so that the score keeps its digits all the way to the normal limit.
    inverse_df = jnp.exp(-log_df)
    square = ((x - loc) * jnp.exp(-log_scale)) ** 2
    kernel = 0.5 * (1 + inverse_df) * square * log1p_ratio(square * inverse_df)
    return _log_peak(log_df) - log_scale - kernel


def _log_peak(log_df: Array) -> Array:
    return log_gamma_ratio(0.5 * jnp.exp(log_df), jnp.asarray(0.5)) - LOG_ROOT_TWO_PI


def _tails(x: Array, log_df: Array, loc: Array, log_scale: Array) -> tuple[Array, Array]:
    z = (x - loc) * jnp.exp(-log_scale)
    log_df = jnp.minimum(log_df, 50.0)  # normal to rounding from here on
    # The beta form has a removable singularity at the centre, where a series stands in.
    central = jnp.abs(z) < 1e-4
    near, far = jnp.where(central, z, 0.0), jnp.where(central, 1.0, jnp.abs(z))
    rise = 2 * near * jnp.exp(_log_peak(log_df)) * (1 - (1 + jnp.exp(-log_df)) * near**2 / 6)
    outside, _ = log_incomplete_beta(0.5 * jnp.exp(log_df), 0.5, log_df - 2 * jnp.log(far))
    return both_tails(jnp.where(central, jnp.log1p(rise), outside) - math.log(2), central | (z < 0))


def _sample(
    key: Array, count: tuple[int, ...], log_df: Array, loc: Array, log_scale: Array
) -> Array:
    return loc + jnp.exp(log_scale) * jax.random.t(key, jnp.exp(jnp.minimum(log_df, 50.0)), count)


# Other starts: degrees of freedom, each with its scale as a multiple of the robust one.
_STARTS = ((1.0, 0.8), (30.0, 2.0), (0.5, 0.2))


def _start(x: Array, weights: Array, attempt: Array) -> Values:
    """First match the mean square over the squared mean deviation: pi / 2 in the normal limit."""
    loc, scale = robust_location_and_scale(x, weights)
    deviation = average(jnp.abs(x - loc), weights)
    excess = average((x - loc) ** 2, weights) / deviation**2 - math.pi / 2
    matched = 2 + 0.85 / jnp.maximum(excess, 0.03)
    matched_scale = jnp.minimum(deviation / (0.8 + 0.6 / (matched - 1)), 2.5 * scale)
    df, multiple = jnp.where(
        attempt == 0, jnp.stack([matched, matched_scale / scale]), jnp.array(_STARTS)[attempt - 1]
    )
    return {"df": df, "loc": loc, "scale": multiple * scale}


StudentT = StudentT.using(
    tails=_tails,
    sample=_sample,
    start=_start,
    search_below=16,
    attempts=1 + len(_STARTS),
    units={"loc": 1, "scale": 1},
    degenerate=is_constant,
)
