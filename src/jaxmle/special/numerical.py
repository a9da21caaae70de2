"""Root finding and quadrature, for distribution functions with no formula."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_NODES, _WEIGHTS = (tuple(values.tolist()) for values in np.polynomial.legendre.leggauss(40))


def first_true(predicate: Callable[[Array], Array], like: Array) -> Array:
    """The least float at which a predicate, false and then true, holds. Elementwise.

    It bisects the floats by rank, so it needs no bracket and the answer is exact.
    """
    bits = jnp.finfo(like.dtype).bits
    integer = jnp.dtype(f"int{bits}")

    def from_rank(rank: Array) -> Array:
        return jnp.sign(rank) * lax.bitcast_convert_type(jnp.abs(rank), like.dtype)

    def halve(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low | high) - ((low ^ high) >> 1)  # the mean, rounded up, without overflow
        holds = predicate(from_rank(middle))
        return jnp.where(holds, low, middle), jnp.where(holds, middle, high)

    infinity = lax.bitcast_convert_type(jnp.full_like(like, jnp.inf), integer)
    root = from_rank(lax.fori_loop(0, bits, halve, (-infinity, infinity))[1])
    return jnp.where(root == 0, 0.0, root)


def log_integral(log_integrand: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The log of a smooth integral, by Gauss-Legendre. Its integrand may span 40 e-folds."""
    half = (high - low) / 2
    values = jax.vmap(lambda node: log_integrand(low + half * (node + 1)))(jnp.array(_NODES))
    weighted = jnp.moveaxis(values, 0, -1) + jnp.log(jnp.array(_WEIGHTS))
    return jax.nn.logsumexp(weighted, axis=-1) + jnp.log(half)
