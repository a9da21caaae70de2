"""Censoring and truncation, for any model that has a distribution function."""

from collections.abc import Collection
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.distribution import tails, tails_inside
from jaxmle.modeling.models import Model
from jaxmle.solve.keys import ENTRY, EVENT, EXIT, HIGH, INFORMATIVE, LOW, X
from jaxmle.special.elementary import log1mexp

Columns = dict[str, Array]


def is_incomplete(names: Collection[str]) -> bool:
    return any(name in names for name in (EVENT, HIGH, ENTRY, EXIT))


def read_ends(model: Model, columns: Columns) -> tuple[Columns, Array]:
    """Columns that `log_term` can use, and which rows are possible at all.

    X becomes a value inside the support in every row, which start rules can treat as observed.
    """
    support, x = model.facts.support, columns[X]
    covariates = {name: columns[name] for name in model.covariates}
    entry, exit_ = columns.get(ENTRY, -jnp.inf), columns.get(EXIT, jnp.inf)
    observable = support.contains(x, 0, **covariates) & (x > entry) & (x <= exit_)
    if EVENT not in columns and HIGH not in columns:
        return columns, observable

    if EVENT in columns:
        exact, high = columns[EVENT] == 1, jnp.full_like(x, jnp.inf)
        well_formed = (columns[EVENT] == 0) & (x >= entry) & jnp.isfinite(x)
    else:
        exact, high, well_formed = x == columns[HIGH], columns[HIGH], jnp.asarray(True)
    low, high = jnp.maximum(x, entry), jnp.minimum(high, exit_)
    if support.discrete:
        low, high = jnp.floor(low), jnp.floor(high)
    reaches = high >= support.low if support.discrete or support.atom else high > support.low
    possible = well_formed & (low < high) & reaches & (low < support.high)

    only_right = EVENT in columns and EXIT not in columns
    if only_right:
        typical = low
    else:
        start, end = jnp.maximum(low, support.low), jnp.minimum(high, support.high)
        typical = jnp.where(
            jnp.isinf(end), start, jnp.where(jnp.isinf(start), end, (start + end) / 2)
        )
        typical = jnp.ceil(typical) if support.discrete else typical
    typical = jnp.where(exact, x, typical)
    usable = support.contains(typical, 0, **covariates)
    largest = jnp.max(jnp.where(usable, typical, -jnp.inf))
    stand_in = jnp.where(jnp.isfinite(largest), largest, support.interior)

    found = {**columns, X: jnp.where(usable, typical, stand_in), EVENT: exact * 1.0}
    if only_right:
        found[INFORMATIVE] = usable * 1.0
        possible &= usable | (low <= support.low)
    else:
        # An exact row gets the whole line, so that its unused interval term is a harmless 0.
        found[LOW], found[HIGH] = jnp.where(exact, -jnp.inf, low), jnp.where(exact, jnp.inf, high)
    return found, jnp.where(exact, observable, possible)


def log_term(model: Model, row: Columns, parameters: dict[str, Any]) -> Array:
    """One row's log-likelihood, given the parameter arguments of the log density."""
    arguments = {**parameters, **{name: row[name] for name in model.covariates}}
    term = jnp.asarray(model.log_density(row[X], **arguments), float)
    if INFORMATIVE in row:
        # At the very same x as the density, so that the two share their costly parts.
        survival = tails_inside(model.facts, row[X], arguments)[1]
        term = jnp.where(row[EVENT] == 1, term, jnp.where(row[INFORMATIVE] == 1, survival, 0.0))
    elif LOW in row:
        term = jnp.where(row[EVENT] == 1, term, log_between(model, row, LOW, HIGH, arguments))
    if ENTRY in row or EXIT in row:
        term -= log_between(model, row, ENTRY, EXIT, arguments)
    return term


def log_between(
    model: Model, row: Columns, low: str, high: str, arguments: dict[str, Any]
) -> Array:
    """log P(low < X <= high). A side that the row lacks is open."""

    def at(end: str) -> tuple[Array, Array]:
        return tails(model.facts, row[end], arguments, stand_in=row[X])

    if high not in row:
        return at(low)[1]
    if low not in row:
        return at(high)[0]
    (below_low, above_low), (below_high, above_high) = at(low), at(high)
    # Subtract within the smaller tail, where the digits are.
    from_below = below_high < above_low
    whole = jnp.where(from_below, below_high, above_low)
    excess = jnp.where(from_below, below_low, above_high)
    return whole + log1mexp(jnp.where(excess == -jnp.inf, -1e3, excess - whole))
