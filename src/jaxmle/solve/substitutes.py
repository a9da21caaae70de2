"""Faster forms of the primitives that XLA computes one element at a time on a CPU."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.special import vectorized
from jaxmle.special.gamma import log_gamma
from jaxmle.special.rules import on_whole_arrays

LOGARITHMS = {"log": vectorized.log, "log1p": vectorized.log1p, "pow": vectorized.power}

# The derivative of log-gamma that each primitive is. A Hessian needs polygamma of order 1 alone.
GAMMA_ORDERS = {"lgamma": 0, "digamma": 1, "polygamma": 2}


@functools.cache
def gamma_substitute(name: str, speed_up: Callable[..., Array]) -> Callable[..., Array]:
    """Ours where all of a block's arguments are in its range, and otherwise the primitive.

    `speed_up(function, x)` evaluates a function with `LOGARITHMS`.
    """
    ours = log_gamma
    for _ in range(GAMMA_ORDERS[name]):
        ours = jax.grad(lambda x, lower=ours: lower(x).sum())

    # One branch for the whole block. Under `vmap`, a `cond` would compute both.
    @on_whole_arrays
    def substitute(*operands: Array) -> Array:
        *order, x = operands
        unusual = (x < 1e-100) | (x > 1e100) | (order[0] != 1 if order else False)
        return lax.cond(
            unusual.any(), lambda: getattr(lax, name)(*operands), lambda: speed_up(ours, x)
        )

    return lambda *operands: substitute(*jnp.broadcast_arrays(*operands))
