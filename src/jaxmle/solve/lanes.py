"""Helpers for code that runs under `vmap`, with one dataset in each lane of a block."""

from typing import Any

from jax import Array, lax

# The name of that `vmap`'s axis.
LANES = "lanes"


def count_in_block(flag: Array) -> Array:
    """How many lanes raise the flag. All lanes get the same answer, so it can steer a branch."""
    return lax.psum(flag.astype(int), LANES)


def once(values: Any) -> Any:
    """Store values that have many users. XLA would otherwise compute them again for each."""
    return lax.optimization_barrier(values)
