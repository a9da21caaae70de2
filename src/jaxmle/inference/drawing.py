"""Random datasets from given parameters, and each observation's place in its distribution."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.batch.programs import runs_on_cpu
from jaxmle.inference.quantities import row_arguments
from jaxmle.lapack import compile_without_deadlock
from jaxmle.modeling import distribution
from jaxmle.modeling.facts import Values
from jaxmle.precision import own_settings
from jaxmle.solve.incomplete import log_between
from jaxmle.solve.keys import ENTRY, EXIT, LOW, X
from jaxmle.solve.problem import Problem
from jaxmle.solve.staging import with_fast_logarithms
from jaxmle.special.numerical import first_true

Columns = Mapping[str, Any]


def seed_words(seed: int | None) -> np.ndarray:
    """The two words of a JAX key. With no seed, every call differs."""
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise ValueError(f"seed must be a whole number, 0 or more, but got {seed!r}.")
    return np.random.SeedSequence(seed).generate_state(2)


def draw(
    problem: Problem,
    params: np.ndarray,
    columns: Columns,
    width: int,
    words: np.ndarray,
    datasets: np.ndarray,
    replicates: np.ndarray,
) -> np.ndarray:
    """Observations by dataset, replicate and row. A pair of numbers always gets the same draws."""
    function = _compile_draw(problem.outline, width, runs_on_cpu())
    with own_settings():
        return np.asarray(function(params, dict(columns), words, datasets, replicates))


def _by_row(problem: Problem, params: Array, columns: Columns) -> Values:
    """The model's arguments, with an axis of rows in those that vary."""
    model = problem.model
    varying = [*(each.name for each in problem.predictors), *problem.offsets]
    if not varying:
        return row_arguments(problem, params, columns)
    axes = {
        model.linked.get(name, name): 0 if name in varying else None for name in model.constraints
    }
    axes |= dict.fromkeys(model.covariates, 0)
    return jax.vmap(lambda row: row_arguments(problem, params, row), out_axes=axes)(columns)


@functools.lru_cache(maxsize=64)
def _compile_draw(problem: Problem, width: int, on_cpu: bool) -> Callable[..., Array]:
    facts = problem.model.facts

    def of_dataset(params: Array, columns: Columns, key: Array, replicates: Array) -> Array:
        arguments = _by_row(problem, params, columns)

        def one(replicate: Array) -> Array:
            own = jax.random.fold_in(key, replicate)
            if ENTRY in columns or EXIT in columns:
                return _draw_within(problem, own, width, columns, arguments)
            return distribution.sample(facts, own, (width,), arguments)

        return jax.vmap(one)(replicates)

    def of_all(inputs: tuple[Any, ...]) -> Array:
        params, columns, words, datasets, replicates = inputs
        key = jax.random.wrap_key_data(words, impl="threefry2x32")
        keys = jax.vmap(functools.partial(jax.random.fold_in, key))(datasets)
        return jax.vmap(of_dataset, (0, 0, 0, None))(params, columns, keys, replicates)

    return compile_without_deadlock(lambda *inputs: with_fast_logarithms(of_all, inputs, on_cpu))


def _draw_within(
    problem: Problem, key: Array, width: int, row: Columns, arguments: Values
) -> Array:
    """Invert the truncated distribution in logs, since the window may lie far out in a tail."""
    facts = problem.model.facts
    uniform = jax.random.uniform(key, (width,), minval=np.finfo(float).tiny)
    low, high = row.get(ENTRY, -jnp.inf), row.get(EXIT, jnp.inf)
    (below_low, above_low), (below_high, above_high) = (
        distribution.tails(facts, end + 0 * uniform, arguments) for end in (low, high)
    )
    share, rest = jnp.log(uniform), jnp.log1p(-uniform)
    below = jnp.logaddexp(below_low + rest, below_high + share)
    above = jnp.logaddexp(above_low + rest, above_high + share)

    def reached(x: Array) -> Array:
        lower, upper = distribution.tails(facts, x, arguments)
        passed = jnp.where(below < above, lower >= below, upper <= above)
        return (x >= high) | ((x > low) & jnp.where(jnp.isnan(lower + upper), x > 0, passed))

    return first_true(reached, uniform)


def log_ranks(
    problem: Problem, params: np.ndarray, x: np.ndarray, columns: Columns
) -> tuple[np.ndarray, ...]:
    """Within any truncation window: log P(X <= x), log P(X > x), and for counts log P(X < x).

    `params` and `x` are by dataset and replicate, and `columns` by dataset.
    """
    function = _compile_ranks(problem.outline, runs_on_cpu())
    with own_settings():
        return tuple(map(np.asarray, function(params, x, dict(columns))))


@functools.lru_cache(maxsize=64)
def _compile_ranks(problem: Problem, on_cpu: bool) -> Callable[..., tuple[Array, ...]]:
    model, support = problem.model, problem.model.facts.support

    def of_replicate(params: Array, x: Array, columns: Columns) -> tuple[Array, ...]:
        arguments = _by_row(problem, params, columns)
        before = x - 1 if support.discrete else jnp.where(x == 0, -1e-300, x)
        row = {**columns, X: x, LOW: before}

        def share(low: str, high: str) -> Array:
            inside = log_between(model, row, low, high, arguments)
            truncated = ENTRY in row or EXIT in row
            return inside - log_between(model, row, ENTRY, EXIT, arguments) if truncated else inside

        steps = (share(ENTRY, LOW),) if support.discrete or support.atom else ()
        return share(ENTRY, X), share(X, EXIT), *steps

    def of_all(inputs: tuple[Any, ...]) -> tuple[Array, ...]:
        return jax.vmap(jax.vmap(of_replicate, (0, 0, None)))(*inputs)

    return compile_without_deadlock(lambda *inputs: with_fast_logarithms(of_all, inputs, on_cpu))
