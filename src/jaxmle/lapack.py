"""Keep batched linear algebra from deadlocking on a CPU.

jaxlib hands a large batch of matrices to its thread pool and waits, often from a thread of that
same pool. Once every thread waits, none is left to work. A small batch is done on the spot.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun

_PRIMITIVES = {
    *("cholesky", "triangular_solve", "lu", "qr", "geqrf", "geqp3", "householder_product"),
    *("ormqr", "eig", "eigh", "svd", "schur", "hessenberg", "tridiagonal", "tridiagonal_solve"),
}
# In entries times order. jaxlib shares out from 200,000 operations, and counts several for each.
_SMALL_BATCH = 5000


def compile_without_deadlock(function: Callable[..., Any]) -> Any:
    """`jax.jit(function)`, with each call to LAPACK made a small batch at a time."""

    def rewritten(*args: Any, **kwargs: Any) -> Any:
        closed, shapes = jax.make_jaxpr(jax.jit(function), return_shape=True)(*args, **kwargs)
        leaves = jaxpr_as_fun(_rewrite(closed))(*jax.tree.leaves((args, kwargs)))
        return jax.tree.unflatten(jax.tree.structure(shapes), leaves)

    return jax.jit(rewritten)


def _rewrite(value: Any) -> Any:
    """What needs no change stays the same object, which JAX's caches depend on."""
    if isinstance(value, Jaxpr):
        equations = list(map(_rewrite_equation, value.eqns))
        same = all(map(operator.is_, equations, value.eqns))
        return value if same else value.replace(eqns=equations)
    if isinstance(value, ClosedJaxpr):
        inner = _rewrite(value.jaxpr)
        return value if inner is value.jaxpr else value.replace(jaxpr=inner)
    return value


def _rewrite_equation(equation: JaxprEqn) -> JaxprEqn:
    if equation.primitive.name in _PRIMITIVES:
        return _in_small_batches(equation)
    # Loops, branches and calls hold their bodies as parameters.
    leaves, structure = jax.tree.flatten(equation.params)
    changed = list(map(_rewrite, leaves))
    same = all(map(operator.is_, changed, leaves))
    return equation if same else equation.replace(params=jax.tree.unflatten(structure, changed))


def _in_small_batches(equation: JaxprEqn) -> JaxprEqn:
    inputs: list[Any] = [variable.aval for variable in equation.invars]
    largest = max(inputs, key=lambda each: (each.ndim, each.size))
    batch, order = largest.shape[:-2], inputs[0].shape[-1]
    small = max(1, _SMALL_BATCH // max(1, math.prod(largest.shape[-2:]) * order))
    if math.prod(batch) <= small:
        return equation
    whole = functools.partial(equation.primitive.bind, **equation.params)

    def in_parts(*operands: Array) -> Any:
        stacks = [each.reshape(-1, *each.shape[len(batch) :]) for each in operands]
        results = lax.map(lambda each: whole(*each), stacks, batch_size=small)
        return jax.tree.map(lambda each: each.reshape(*batch, *each.shape[1:]), results)

    call = jax.jit(lambda *operands: lax.platform_dependent(*operands, cpu=in_parts, default=whole))
    (replacement,) = jax.make_jaxpr(call)(*inputs).eqns
    return replacement.replace(invars=equation.invars, outvars=equation.outvars)
