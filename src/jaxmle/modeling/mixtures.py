"""Finite mixtures of any family."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.modeling import distribution
from jaxmle.modeling.constraints import real, simplex, stack
from jaxmle.modeling.facts import Components, Values, apply_rule
from jaxmle.modeling.models import Model
from jaxmle.modeling.summaries import total, weighted_quantile

MOST_COMPONENTS = 20
_REFINEMENTS = 8
# Every row keeps this share in every component, so that no start lies on an edge.
_LEAK = 1e-6


@functools.lru_cache(maxsize=64)
def mix(family: Model, k: int) -> Model:
    facts = family.facts
    if not isinstance(k, int | np.integer) or not 2 <= k <= MOST_COMPONENTS:
        raise ValueError(f"A mixture has from 2 to {MOST_COMPONENTS} components, but got {k!r}.")
    if "weights" in family.constraints or facts.irregular or facts.series:
        raise ValueError(
            "mixture needs a smooth family of independent rows with no parameter called "
            f"weights, and {family!r} is not one."
        )
    own = {
        family.linked.get(name, name): [slice(None)] * len(each.shape)
        for name, each in family.constraints.items()
    }

    def members(arguments: Values) -> list[Values]:
        """Each component's arguments. An axis as short as k would defeat vectorisation."""
        return [
            arguments | {name: arguments[name][..., index, *own[name]] for name in own}
            for index in range(k)
        ]

    def weigh(weights: Array, logs: Iterable[Array]) -> list[Array]:
        return [_log(weights[..., index]) + log for index, log in enumerate(logs)]

    def log_densities(x: Array, /, weights: Array, **arguments: Any) -> tuple[Array, Array]:
        return _log(weights), jnp.stack(
            [family.log_density(x, **one) for one in members(arguments)]
        )

    def joint(x: Array, /, weights: Array, **arguments: Any) -> list[Array]:
        return weigh(weights, (family.log_density(x, **one) for one in members(arguments)))

    def log_density(x: Array, /, **arguments: Any) -> Array:
        return _log_sum(joint(x, **arguments))

    def tails(x: Array, /, weights: Array, **arguments: Any) -> tuple[Array, ...]:
        each = [distribution.tails_inside(facts, x, one) for one in members(arguments)]
        return tuple(_log_sum(weigh(weights, side)) for side in zip(*each, strict=True))

    def sample(key: Array, count: tuple[int, ...], /, weights: Array, **arguments: Any) -> Array:
        first, second = jax.random.split(key)
        chosen = jax.random.categorical(first, _log(weights), shape=count)
        draws = [distribution.sample(facts, second, count, one) for one in members(arguments)]
        return jnp.choose(chosen.reshape(*count, *[1] * facts.event_ndim), draws, mode="clip")

    def start(
        x: Array, weights: Array, /, attempt: Array, known: Values, **columns: Array
    ) -> Values:
        """Share out the rows, and then take some steps like EM's with the family's own rule."""
        rule = facts.closed_form or facts.start or functools.partial(_guess, family)
        held = {name: known[name] for name in family.constraints}

        def estimate(shares: Array) -> Values:
            masses = (shares + _LEAK) * weights
            values = jax.vmap(
                lambda mass, held: apply_rule(rule, x, mass, jnp.asarray(0), held, **columns)
            )(masses, held)
            return {**values, "weights": total(masses) / masses.sum()}

        def refine(_: Array, shares: Array) -> Array:
            values = estimate(shares)
            values = {
                name: jnp.where(jnp.isnan(value), values.get(name, 1.0), value)
                for name, value in known.items()
            }
            arguments = mixed.arguments(values)
            logs = jax.vmap(lambda x, row: joint(x, **arguments, **row))(x, columns)
            better = jax.nn.softmax(jnp.stack(logs), axis=0)
            return jnp.where(jnp.isfinite(better).all(), better, shares)

        shares = _share_out(x, weights, k, attempt)
        return estimate(lax.fori_loop(0, _REFINEMENTS, refine, shares))

    constraints = {name: stack(each, k) for name, each in family.constraints.items()}
    mixed = Model(
        f"{family.name}Mixture{k}",
        log_density,
        {**constraints, "weights": simplex(k)},
        family.linked,
        family.covariates,
    )
    has_tails, unbounded, resize = distribution.has_tails(facts), facts.unbounded, facts.resize
    dimension = sum(each.dimension for each in family.constraints.values())
    return mixed.using(
        support=facts.support,
        tails=tails if has_tails else None,
        sample=sample if family.can("sample") else None,
        start=start,
        attempts=len(_cuts(k)),
        search_below=math.inf,
        units=facts.units,
        degenerate=facts.degenerate,
        unbounded=unbounded and (lambda weights, **params: jax.vmap(unbounded)(**params).any()),
        components=Components(*_order(family), log_densities, dimension),
        event_ndim=facts.event_ndim,
        resize=resize and (lambda length: mix(resize(length), k)),
        note=facts.note,
    )


def _log(weights: Array) -> Array:
    return jnp.log(jnp.maximum(weights, jnp.finfo(weights.dtype).tiny))


def _log_sum(logs: list[Array]) -> Array:
    """log(sum(exp)), with derivatives of 0 where every term is -inf."""
    largest = lax.stop_gradient(functools.reduce(jnp.maximum, logs))
    empty = largest == -jnp.inf
    shift = jnp.where(empty, 0.0, largest)
    return largest + jnp.log(sum(jnp.exp(jnp.where(empty, 0.0, log - shift)) for log in logs))


def _order(family: Model) -> tuple[str, int]:
    """The location, or failing one the scale or rate, or else the first parameter."""
    units = family.facts.units
    name = min(family.constraints, key=lambda n: (n not in units, family.constraints[n] != real))
    return name, -1 if units.get(name, 1) < 0 else 1


def _guess(family: Model, x: Array, weights: Array, /, **_: Array) -> Values:
    """For a family with no rule: its first real parameter is a location, and the rest spread."""
    mean = x @ weights / total(weights)
    spread = jnp.sqrt((x - mean) ** 2 @ weights / total(weights))
    values = {}
    for name, each in family.constraints.items():
        guess = jnp.where(each == real, mean, spread) if not each.shape else jnp.nan
        plain = each.constrain(jnp.zeros(each.dimension))
        values[name] = jnp.where(each.contains(guess + 0 * plain, edges=False), guess, plain)
    return values


@functools.cache
def _cuts(k: int) -> np.ndarray:
    """For each start, the shares at which components meet, and then the ends of a window."""
    count = 4 * min(k * (k - 1) + 2, 3 * k)
    # Roberts's additive sequence covers the cube more evenly than random draws do.
    ratio = functools.reduce(lambda root, _: (1 + root) ** (1 / (k + 2)), range(30), 2.0)
    even = (0.5 + np.outer(np.arange(count) // 4, ratio ** -np.arange(1.0, k + 2))) % 1
    cuts = np.sort(even[:, : k - 1], axis=1) * 0.94 + 0.06 * np.arange(1, k) / k
    cuts[:4] = np.arange(1, k) / k
    middles, reach = even[:, -2], 0.08 + 0.17 * even[:, -1]
    return np.column_stack([cuts, middles - reach, middles + reach])


def _share_out(x: Array, weights: Array, k: int, attempt: Array) -> Array:
    """Cut the rows by rank or by value, in turn. Vectors are cut along each entry in turn.

    Every other pair of starts gives the last component a window within the rest, which finds
    those that differ in spread.
    """
    cuts, windowed = jnp.asarray(_cuts(k))[attempt], attempt % 4 >= 2
    cuts = cuts.at[: k - 1].divide(jnp.where(windowed, cuts[k - 2], 1.0))
    along = x if x.ndim == 1 else x[:, attempt % 7 % x.shape[1]]
    by_rank = weighted_quantile(along, weights, cuts.clip(1e-9, 1 - 1e-9))
    by_value = along.min() + cuts * (along.max() - along.min())
    limits = jnp.where(attempt % 2 == 1, by_value, by_rank)[: k - 1]
    shares = jax.nn.one_hot((along > limits[:, None]).sum(axis=0), k, axis=0)
    inside = 0.8 * windowed * (along >= by_rank[-2]) * (along <= by_rank[-1])
    return shares * (1 - inside) + jax.nn.one_hot(k - 1, k)[:, None] * inside
