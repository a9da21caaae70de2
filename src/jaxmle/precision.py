"""Compute in float64 without touching the caller's JAX settings."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmle.lapack import compile_without_deadlock


@contextlib.contextmanager
def own_settings() -> Iterator[None]:
    """float64, and none of the strict modes that masked NaNs or broadcasting would trip.

    The settings are local to a thread, so each worker enters them itself.
    """
    with (
        jax.enable_x64(True),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def is_traced(*values: Any) -> bool:
    """Whether any value belongs to a `jit`, `vmap` or `grad` in progress."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a JAX function of arrays take and return NumPy float64.

    Under a JAX transformation it stays traceable, in the caller's precision.
    """
    traceable, compiled = jax.jit(function), compile_without_deadlock(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_traced(args, kwargs):
            args, kwargs = _convert(lambda value: jnp.asarray(value, float), (args, kwargs))
            return traceable(*args, **kwargs)
        # A copy, because JAX remembers the float32 form of an array that it has seen before.
        args, kwargs = _convert(lambda value: np.array(value, np.float64), (args, kwargs))
        with own_settings():
            result = compiled(*args, **kwargs)
        return result if is_traced(result) else jax.tree.map(lambda x: np.array(x)[()], result)

    return wrapper


def _convert(convert: Callable[[Any], Any], values: Any) -> Any:
    return jax.tree.map(convert, values, is_leaf=lambda value: isinstance(value, list))
