"""Helpers for code that runs under `vmap`, with one dataset in each lane of a block."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

# The name of that `vmap`'s axis.
LANES = "lanes"


def count_in_block(flag: Array) -> Array:
    """How many lanes raise the flag. All lanes get the same answer, so it can steer a branch."""
    return lax.psum(flag.astype(int), LANES)


def once(values: Any) -> Any:
    """Store values that have many users. XLA would otherwise compute them again for each."""
    # Leaf by leaf: some of XLA's emitters abort on a barrier that holds a tuple.
    return jax.tree.map(lax.optimization_barrier, values)


def alone(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Run such a function on one dataset, as a block with a single lane."""

    def wrapped(argument: Any) -> Any:
        lane = jax.vmap(lambda: function(argument), axis_name=LANES, axis_size=1)
        return jax.tree.map(lambda value: value[0], lane())

    return wrapped
