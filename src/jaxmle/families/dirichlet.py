"""Dirichlet: f(x) is proportional to the product of x_i^(alpha_i - 1), where x sums to 1."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import (
    positive,
    vector,
)
from jaxmle.modeling.models import Model, model, open_sized
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.modeling.support import Support
from jaxmle.special.gamma import (
    log_gamma,
)


def _log_density(x: Array, alpha: Array) -> Array:
    normaliser = log_gamma(alpha.sum(axis=-1)) - log_gamma(alpha).sum(axis=-1)
    return ((alpha - 1) * jnp.log(x)).sum(axis=-1) + normaliser


def concentration(mean_logs: Array) -> Array:
    """Solve the likelihood equations with digamma(a) taken as log(a - 1/2)."""
    geometric = jnp.exp(mean_logs)
    slack = -jnp.expm1(jax.nn.logsumexp(mean_logs))
    return 0.5 + (len(geometric) - 1) * geometric / (2 * slack)


_PROPORTIONS = Support(
    "positive proportions that sum to 1",
    low=0,
    condition=lambda x: jnp.abs(x.sum(axis=-1) - 1) < 1e-6,
    remedy="Divide each row by its sum. Zeros are not allowed.",
)


@open_sized
def Dirichlet(length: int) -> Model:
    return model(alpha=vector(length, positive))(_log_density).using(
        support=_PROPORTIONS,
        sample=lambda key, count, alpha: jax.random.dirichlet(key, alpha, count),
        start=lambda x, weights: {"alpha": concentration(average(jnp.log(x), weights))},
        degenerate=is_constant,
        event_ndim=1,
    )
