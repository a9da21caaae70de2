"""Von Mises, for angles in radians: f(x) = exp(kappa cos(x - loc)) / (2 pi I0(kappa))."""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxmle.modeling.constraints import (
    angle,
    positive,
)
from jaxmle.modeling.distribution import clamp_tails
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.special.bessel import log_scaled_bessel_i0
from jaxmle.special.elementary import (
    LOG_ROOT_TWO_PI,
)
from jaxmle.special.incomplete import both_tails
from jaxmle.special.numerical import log_integral


def _half_chord(x: Array, loc: Array | float) -> Array:
    """sin((x - loc) / 2), expanded so that the data's slow sines are taken once per fit."""
    return jnp.sin(x / 2) * jnp.cos(loc / 2) - jnp.cos(x / 2) * jnp.sin(loc / 2)


@model(loc=angle, kappa=positive)
def VonMises(x: Array, loc: Array, kappa: Array) -> Array:
    # The half-angle form of kappa (cos - 1) does not cancel at a large kappa.
    peak = -2 * LOG_ROOT_TWO_PI - log_scaled_bessel_i0(kappa)
    return peak - 2 * kappa * _half_chord(x, loc) ** 2


def _tails(x: Array, loc: Array, kappa: Array) -> tuple[Array, Array]:
    """On the window from loc - pi to loc + pi."""
    left, outside = x < loc, jnp.abs(x - loc) >= math.pi
    depth = jnp.where(outside, 0.0, jnp.where(left, loc - x, x - loc))
    # Where the density has fallen by 40 e-folds, or the end of the window.
    reach = lax.stop_gradient(
        2 * jnp.arcsin(jnp.sqrt(jnp.minimum(jnp.sin(depth / 2) ** 2 + 20 / kappa, 1)))
    )
    near = log_integral(lambda u: VonMises.log_density(u, 0.0, kappa), depth, reach)
    return clamp_tails(*both_tails(near, left), outside & left, outside & ~left)


def _start(x: Array, weights: Array) -> Values:
    """The mean direction, and Banerjee's approximation for kappa."""
    sine, cosine = jnp.sin(x / 2), jnp.cos(x / 2)
    loc = jnp.arctan2(average(2 * sine * cosine, weights), average(cosine**2 - sine**2, weights))
    shortfall = 2 * average(_half_chord(x, loc) ** 2, weights)
    length = jnp.maximum(1 - shortfall, 1e-3)
    return {"loc": loc, "kappa": length * (2 - length**2) / (shortfall * (1 + length))}


VonMises = VonMises.using(
    tails=_tails, start=_start, degenerate=is_constant, note="Angles are in radians."
)
