"""Extra zeros on top of any family."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.modeling import distribution
from jaxmle.modeling.constraints import unit_interval
from jaxmle.modeling.facts import Values, apply_rule
from jaxmle.modeling.models import Model
from jaxmle.modeling.summaries import average
from jaxmle.special.elementary import softplus


@functools.lru_cache(maxsize=64)
def inflate(family: Model) -> Model:
    facts, support = family.facts, family.facts.support
    if "zero" in family.constraints or facts.event_ndim or facts.resize or facts.irregular:
        raise ValueError(
            f"zero_inflated needs a smooth scalar family with no parameter called zero, "
            f"and {family!r} is not one."
        )
    gives_zeros = support.discrete and support.low <= 0

    def without_zeros(x: Array) -> Array:
        return x if gives_zeros else jnp.where(x == 0, _largest(x, support.interior), x)

    def log_density(x: Array, /, logit_zero: Array, **arguments: Any) -> Array:
        inside = x if gives_zeros else jnp.where(x == 0, support.interior, x)
        drawn = family.log_density(inside, **arguments) - softplus(logit_zero)
        added = -softplus(-logit_zero)
        at_zero = _log_add(added, jnp.where(x == 0, drawn, 0.0)) if gives_zeros else added
        return jnp.where(x == 0, at_zero, drawn)

    def tails(x: Array, /, logit_zero: Array, **arguments: Any) -> tuple[Array, Array]:
        lower, upper = (
            tail - softplus(logit_zero) for tail in distribution.tails(facts, x, arguments)
        )
        added = -softplus(-logit_zero)
        return (
            jnp.where(x >= 0, _log_add(added, lower), lower),
            jnp.where(x >= 0, upper, _log_add(added, upper)),
        )

    def quantile(probability: Array, /, logit_zero: Array, **arguments: Any) -> Array:
        zero = jax.nn.sigmoid(logit_zero)
        negative = jnp.exp(distribution.tails(facts, jnp.zeros(()), arguments)[0]) * (1 - zero)
        at_zero = (probability >= negative) & (probability <= negative + zero)
        rest = (probability - jnp.where(probability < negative, 0.0, zero)) / (1 - zero)
        drawn = distribution.quantile(
            facts, jnp.where(at_zero, 0.5, jnp.minimum(rest, 1)), arguments
        )
        return jnp.where(at_zero, 0.0, drawn)

    def sample(key: Array, count: tuple[int, ...], /, logit_zero: Array, **arguments: Any) -> Array:
        first, second = jax.random.split(key)
        added = jax.random.bernoulli(first, jax.nn.sigmoid(logit_zero), count)
        return jnp.where(added, 0.0, distribution.sample(facts, second, count, arguments))

    def start(
        x: Array, weights: Array, /, attempt: Array, known: Values, **covariates: Array
    ) -> Values:
        rule = facts.start or facts.closed_form or (lambda x, weights, /, **covariates: {})
        known = {name: known[name] for name in family.constraints}
        values = apply_rule(
            rule, without_zeros(x), weights * (x != 0), attempt, known, **covariates
        )
        zeros = average(x == 0, weights)
        return {**values, "zero": jnp.where(zeros < 1, 0.5 * zeros, 1) if gives_zeros else zeros}

    def allowed(x: Array, /, **covariates: Array) -> Array:
        return (x == 0) | support.contains(x, 0, **covariates)

    has_tails, degenerate, unbounded = (
        distribution.has_tails(facts),
        facts.degenerate,
        facts.unbounded,
    )
    inflated = Model(
        f"ZeroInflated{family.name}",
        log_density,
        {**family.constraints, "zero": unit_interval},
        {**family.linked, "zero": "logit_zero"},
        family.covariates,
    )
    return inflated.using(
        support=support
        if gives_zeros
        else dataclasses.replace(
            support,
            description=f"0 or {support.description}",
            low=min(support.low, 0),
            closed=True,
            atom=not support.discrete,
            condition=allowed,
            remedy=type(support).remedy,
        ),
        tails=tails if has_tails else None,
        quantile=quantile if has_tails and not support.discrete else None,
        sample=sample if family.can("sample") else None,
        start=start,
        attempts=facts.attempts,
        degenerate=degenerate and (lambda x: degenerate(np.where(x == 0, np.nan, x))),
        unbounded=unbounded and (lambda zero, **params: unbounded(**params)),
        note=facts.note,
    )


def _largest(x: Array, otherwise: float) -> Array:
    largest = jnp.max(jnp.where(x == 0, -jnp.inf, x))
    return jnp.where(jnp.isfinite(largest), largest, otherwise)


def _log_add(a: Array, b: Array) -> Array:
    """log(exp(a) + exp(b)) for a finite `a`."""
    first = a > b
    gap = jnp.where(b == -jnp.inf, -1e30, jnp.where(first, b - a, a - b))
    return jnp.where(first, a, b) + softplus(gap)
