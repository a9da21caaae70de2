"""Beta: f(x) = x^(a - 1) (1 - x)^(b - 1) / beta(a, b), for 0 < x < 1."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.families import dirichlet
from jaxmle.modeling.constraints import (
    positive,
)
from jaxmle.modeling.facts import Values
from jaxmle.modeling.models import model
from jaxmle.modeling.summaries import (
    average,
    is_constant,
)
from jaxmle.modeling.support import Support
from jaxmle.special.gamma import (
    log_beta,
)
from jaxmle.special.incomplete import log_incomplete_beta


@model(a=positive, b=positive)
def Beta(x: Array, a: Array, b: Array) -> Array:
    return (a - 1) * jnp.log(x) + (b - 1) * jnp.log1p(-x) - log_beta(a, b)


def _start(x: Array, weights: Array) -> Values:
    a, b = dirichlet.concentration(
        jnp.stack([average(jnp.log(x), weights), average(jnp.log1p(-x), weights)])
    )
    return {"a": a, "b": b}


Beta = Beta.using(
    support=Support(
        "strictly between 0 and 1",
        low=0,
        high=1,
        remedy="Correct it or set it to NaN. Exact 0s and 1s need a model with point masses.",
    ),
    tails=lambda x, a, b: log_incomplete_beta(a, b, jnp.log(x) - jnp.log1p(-x)),
    sample=lambda key, count, a, b: jax.random.beta(key, a, b, count),
    start=_start,
    degenerate=is_constant,
)
