"""Distribution functions on the whole line, completed from whichever ones a model supplies.

These are pure JAX and take the arguments of the model's log density.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.modeling.facts import Facts
from jaxmle.special.elementary import log1mexp
from jaxmle.special.numerical import first_true


def has_tails(facts: Facts) -> bool:
    return bool(facts.tails or facts.logcdf or facts.logsf)


def tails(
    facts: Facts, x: Array, arguments: dict[str, Any], stand_in: Array | None = None
) -> tuple[Array, Array]:
    """log P(X <= x) and log P(X > x), for any x, infinite ones included.

    `stand_in` is a value at which the formulas are safe to evaluate in place of such an x.
    """
    support = facts.support
    x = jnp.floor(x) if support.discrete else x
    below = x < support.low if support.discrete or support.atom else x <= support.low
    below |= x == -jnp.inf
    above = x >= support.high
    inside = jnp.where(below | above, support.interior if stand_in is None else stand_in, x)
    return clamp_tails(*tails_inside(facts, inside, arguments), below, above)


def tails_inside(facts: Facts, x: Array, arguments: dict[str, Any]) -> tuple[Array, Array]:
    """The same, for an x that is known to be in the support."""
    if facts.tails:
        return facts.tails(x, **arguments)
    if facts.logcdf:
        lower = facts.logcdf(x, **arguments)
        return lower, facts.logsf(x, **arguments) if facts.logsf else log1mexp(lower)
    assert facts.logsf
    upper = facts.logsf(x, **arguments)
    return log1mexp(upper), upper


def clamp_tails(lower: Array, upper: Array, below: Any, above: Any) -> tuple[Array, Array]:
    """Overwrite log tail probabilities where the point lies `below` or `above` the support."""
    return (
        jnp.where(below, -jnp.inf, jnp.where(above, 0.0, lower)),
        jnp.where(below, 0.0, jnp.where(above, -jnp.inf, upper)),
    )


def quantile(facts: Facts, probability: Array, arguments: dict[str, Any]) -> Array:
    """The least x with P(X <= x) >= probability."""
    if facts.quantile:
        found = facts.quantile(probability, **arguments)
    else:
        found = _invert_tails(facts, probability, arguments)
    return jnp.where((probability >= 0) & (probability <= 1), found, jnp.nan)


def _invert_tails(facts: Facts, probability: Array, arguments: dict[str, Any]) -> Array:
    def excess(x: Array, probability: Array, arguments: dict[str, Any]) -> Array:
        lower, upper = tails(facts, x, arguments)
        certain = jnp.where(upper == -jnp.inf, 0.0, -1.0)
        return jnp.where(
            probability <= 0.5,
            lower - jnp.log(probability),
            jnp.where(probability == 1, certain, jnp.log1p(-probability) - upper),
        )

    constants = lax.stop_gradient((probability, arguments))
    like = jnp.zeros(jax.eval_shape(excess, probability, *constants).shape)
    support = facts.support
    # A count whose distribution function meets the probability exactly must not lose to rounding.
    slack = 64 * jnp.finfo(like.dtype).eps if support.discrete else 0.0

    def reached(x: Array) -> Array:
        gap = excess(x, *constants)
        # Overflow far from the bulk gives NaN.
        return jnp.where(jnp.isnan(gap), x > 0, gap >= -slack)

    root = first_true(reached, like)
    if not support.discrete:
        # Two Newton steps from the root move nothing, and carry its first two derivatives.
        moved = root
        for _ in range(2):
            gap, slope = jax.jvp(lambda x: excess(x, probability, arguments), (moved,), (like + 1,))
            moved = moved - gap / slope
        root = root + jnp.where(jnp.isfinite(moved), moved - lax.stop_gradient(moved), 0.0)
    endless = (probability == 1) & math.isinf(support.high) & (support.condition is None)
    return jnp.where(probability == 0, support.low, jnp.where(endless, jnp.inf, root))


def sample(facts: Facts, key: Array, shape: tuple[int, ...], arguments: dict[str, Any]) -> Array:
    """Independent draws, as floats."""
    if facts.sample:
        return jnp.asarray(facts.sample(key, shape, **arguments), float)
    uniform = jax.random.uniform(key, shape, minval=jnp.finfo(jnp.result_type(float)).tiny)
    return quantile(facts, uniform, arguments)
