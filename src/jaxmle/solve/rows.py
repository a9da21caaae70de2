"""One dataset's padded columns, checked and made safe for any formula."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxmle.modeling.constraints import Interval
from jaxmle.modeling.models import Model
from jaxmle.modeling.summaries import average, total
from jaxmle.solve.incomplete import is_incomplete, read_ends
from jaxmle.solve.keys import DESIGN, ENDS, EVENT, OFFSET, WEIGHTS, X
from jaxmle.solve.lanes import count_in_block, once
from jaxmle.solve.problem import Problem

_EXPONENT_BITS = 0x7FF << 52


class Rows(NamedTuple):
    """Clean rows. A missing or absent one has weight 0 and repeats the first real row.

    Attributes:
        columns: The observations and their ends, divided by `scale`, and the covariates.
        designs: By parameter. Unlike the columns, they hold zeros in place of bad rows.
        first: The position of the first real row.
        nobs: The sum of the weights.
        exact: The part of that sum from rows that are not censored.
        complete: How many rows were not missing.
        bad_row: The position of the first invalid row, or -1.
        scale: The unit in which the density is evaluated.
    """

    columns: dict[str, Array]
    weights: Array
    designs: dict[str, Array]
    first: Array
    nobs: Array
    exact: Array
    complete: Array
    bad_row: Array
    scale: Array


def clean(problem: Problem, columns: dict[str, Array]) -> Rows:
    model = problem.model
    facts = model.facts
    complete = _in_every_column([~jnp.isnan(column) for column in columns.values()])
    columns = dict(columns)
    weighted = WEIGHTS in columns
    # A series has no row to spare, so a gap in one is invalid.
    gap = jnp.where(complete.any(), jnp.nan, 0.0) if facts.series else 0.0
    weights = jnp.where(complete, columns.pop(WEIGHTS, 1.0), gap)
    designs = {each.name: columns.pop(DESIGN + each.name) for each in problem.predictors}

    covariates = {name: columns[name] for name in model.covariates}
    if is_incomplete(columns):
        columns, valid = read_ends(model, columns)
    else:
        valid = facts.support.contains(columns[X], facts.event_ndim, **covariates)
    offsets = [columns[OFFSET + name] for name in problem.offsets]
    valid &= _all_finite([*covariates.values(), *offsets, *designs.values()])
    valid &= (weights > 0) & (weights < jnp.inf)
    # A NaN weight carries word of an invalid row through the sum that is needed anyway.
    weights = once(jnp.where((weights != 0) & ~valid, jnp.nan, weights))
    nobs = total(weights)
    present = weights != 0
    bad_row = _first(weights, jnp.isnan, jnp.isnan(nobs), -1)
    first = _first(weights, lambda weights: weights != 0, (weights[0] == 0) & (nobs != 0), 0)

    for name, column in () if facts.series else columns.items():
        columns[name] = jnp.where(along_rows(present, column), column, once(column[first]))
    for name, design in designs.items():
        designs[name] = jnp.where(_all_finite([design])[:, None], design, 0.0)
    scale = _scale(model, columns[X], weights)
    for name in [name for name in (X, *ENDS) if name in columns]:
        columns[name] *= 1 / scale
    exact = total(weights * columns[EVENT]) if EVENT in columns else nobs
    count = total(complete) if weighted else nobs
    return Rows(columns, weights, designs, first, nobs, exact, count, bad_row, scale)


def _in_every_column(tests: list[Array]) -> Array:
    passed = jnp.asarray(True)
    for test in tests:
        passed &= test.reshape(len(test), -1).all(axis=1) if test.ndim > 1 else test
    return passed


def _all_finite(columns: list[Array]) -> Array:
    return _in_every_column([jnp.abs(column) < jnp.inf for column in columns])


def along_rows(mask: Array, column: Array) -> Array:
    return mask.reshape(mask.shape + (1,) * (column.ndim - 1))


def _first(weights: Array, test: Callable[[Array], Array], wanted: Array, otherwise: int) -> Array:
    """The first position that passes the test, where wanted. Most blocks skip this pass."""

    def search() -> Array:
        # `argmax` is several times slower.
        places = jnp.where(test(weights), jnp.arange(len(weights), dtype=jnp.int32), len(weights))
        return jnp.where(wanted, places.min(), otherwise)

    return lax.cond(count_in_block(wanted) > 0, search, lambda: jnp.int32(otherwise))


def _scale(model: Model, x: Array, weights: Array) -> Array:
    """A unit that brings the data near 1, if the family says how its parameters follow."""
    if not model.facts.units:
        return jnp.ones(())
    scale = average(jnp.abs(x), weights)
    carriers = [model.constraints[name] for name in model.facts.units]
    if any(isinstance(constraint, Interval) and constraint.is_real for constraint in carriers):
        # A location needs the data's last digits, and division by a power of 2 is exact.
        bits = lax.bitcast_convert_type(scale, jnp.int64) & _EXPONENT_BITS
        scale = lax.bitcast_convert_type(bits, jnp.float64)
    return jnp.where((scale > 0) & (scale < jnp.inf), scale, 1.0)
