"""Numbers that follow from the parameters: each one itself, a quantile, or a user's function."""

import abc
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.inputs.models import trace_afresh
from jaxmle.inputs.numbers import as_floats
from jaxmle.inputs.tables import Table
from jaxmle.inputs.task import Task
from jaxmle.modeling import distribution
from jaxmle.modeling.constraints import Interval
from jaxmle.modeling.facts import Values
from jaxmle.modeling.names import require_known
from jaxmle.precision import in_float64
from jaxmle.solve.coordinates import Coordinates
from jaxmle.solve.keys import DESIGN, OFFSET
from jaxmle.solve.problem import Problem


def to_link(value: Any, low: Any, high: Any, xp: Any = np) -> Any:
    """Identity, log or logit, as the limits call for. `xp` is NumPy or `jax.numpy`."""
    has_low, has_high = xp.isfinite(low), xp.isfinite(high)
    above = xp.log(xp.where(has_low, value - low, 1.0))
    below = xp.log(xp.where(has_high, high - value, 1.0))
    return xp.where(has_low | has_high, above - below, value)


def link_slope(value: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(low) & np.isinf(high), 1, 1 / (value - low) + 1 / (high - value))


def from_link(link: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    between = low + (high - low) / (1 + np.exp(-link))
    unlimited = np.where(np.isinf(low), link, low + np.exp(link))
    return np.where(
        np.isinf(high), unlimited, np.where(np.isinf(low), high - np.exp(-link), between)
    )


def row_arguments(problem: Problem, params: Array, row: Mapping[str, Array]) -> Values:
    """All the model's arguments in one row, from the parameters as users see them."""
    model, values = problem.model, Coordinates(problem, jnp.ones(())).name(params)
    predicted = [predictor.name for predictor in problem.predictors]
    for name in dict.fromkeys([*predicted, *problem.offsets]):
        constraint = model.constraints[name]
        if name in predicted:
            design = row[DESIGN + name]
            # An infinite or undetermined coefficient is harmless where its column is 0.
            link = (jnp.where(design == 0, 0.0, values[name]) * design).sum(axis=-1)
        else:
            link = constraint.unconstrain(values[name])
        values[name] = constraint.constrain(link + row.get(OFFSET + name, 0.0))
    return model.arguments(values) | {name: row[name] for name in model.covariates}


@dataclasses.dataclass(frozen=True)
class Rule(abc.ABC):
    """How to compute a kind of quantity. A row picks one: its two limits, then what it needs."""

    @property
    def width(self) -> int:
        return 3

    def require_unchanged(self, problem: Problem) -> None:  # noqa: B027
        """Raise if the rule no longer computes what it did when it was made."""

    @abc.abstractmethod
    def value(self, problem: Problem, params: Array, row: Array) -> Array: ...

    def on_link_scale(self, coordinates: Coordinates, point: Array, row: Array) -> Array:
        value = self.value(coordinates.problem, coordinates.params(point), row)
        return to_link(value, row[0], row[1], jnp)


@dataclasses.dataclass(frozen=True)
class Entry(Rule):
    """An entry of `params`, by position."""

    def value(self, problem: Problem, params: Array, row: Array) -> Array:
        return params[row[2].astype(int)]

    def on_link_scale(self, coordinates: Coordinates, point: Array, row: Array) -> Array:
        """Straight from `point` where it is there: the round trip loses digits near an edge."""
        problem, params = coordinates.problem, coordinates.params(point)
        low, high = problem.limits
        links = [
            point[in_point]
            if isinstance(constraint, Interval)
            and not (name in coordinates.bases or problem.internal)
            else to_link(params[in_params], low[in_params], high[in_params], jnp)
            for name, constraint, in_params, in_point in problem.blocks
        ]
        return jnp.where(np.arange(problem.size) == row[2], jnp.concatenate(links), 0.0).sum()


@dataclasses.dataclass(frozen=True)
class Function(Rule):
    """An entry of what a user's function returns."""

    fingerprint: Hashable
    function: Callable[..., Any] = dataclasses.field(compare=False)

    def require_unchanged(self, problem: Problem) -> None:
        if derived(problem, self.function).rule != self:
            raise ValueError("A value that the function reads has changed; call derive again.")

    def value(self, problem: Problem, params: Array, row: Array) -> Array:
        return _call(self.function, problem, params).ravel()[row[2].astype(int)]


@dataclasses.dataclass(frozen=True)
class Quantile(Rule):
    """The row holds a probability, and then a value for each of these columns."""

    columns: tuple[tuple[str, tuple[int, ...]], ...]

    @property
    def width(self) -> int:
        return 3 + sum(math.prod(shape) for _, shape in self.columns)

    def value(self, problem: Problem, params: Array, row: Array) -> Array:
        columns, place = {}, 3
        for name, shape in self.columns:
            columns[name] = row[place : place + math.prod(shape)].reshape(shape)
            place += math.prod(shape)
        arguments = row_arguments(problem, params, columns)
        return distribution.quantile(problem.model.facts, row[2], arguments)


class Quantities(NamedTuple):
    """Several numbers for each dataset.

    Attributes:
        rows: One for each number, in the order of `shape`.
        labels: What tells them apart, by name, with a value for each.
        smooth: Whether they have derivatives in the parameters.
    """

    name: str
    rule: Rule
    rows: np.ndarray
    shape: tuple[int, ...]
    labels: Mapping[str, np.ndarray]
    smooth: bool = True

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows[:, 0], self.rows[:, 1]

    def values(self, problem: Problem, params: np.ndarray) -> np.ndarray:
        if isinstance(self.rule, Entry):
            return params[:, self.rows[:, 2].astype(int)]
        return self._in_chunks(problem, params, False)

    def gradients(self, problem: Problem, params: np.ndarray) -> np.ndarray:
        return self._in_chunks(problem, params, True)

    def _in_chunks(self, problem: Problem, params: np.ndarray, gradient: bool) -> np.ndarray:
        """Two sizes of chunk serve every batch."""
        size = 1 if len(params) <= 8 else max(1, 2048 // len(self.rows))
        function = _compile(self.rule, problem.outline, gradient)
        padded = np.resize(params, (max(1, -(-len(params) // size)), size, problem.size))
        return np.concatenate([function(chunk, self.rows) for chunk in padded])[: len(params)]


@functools.lru_cache(maxsize=64)
def _compile(rule: Rule, problem: Problem, gradient: bool) -> Callable[..., np.ndarray]:
    value = functools.partial(rule.value, problem)
    each = jax.jacfwd(value) if gradient else value
    return in_float64(jax.vmap(jax.vmap(each, (None, 0)), (0, None)))


def parameters(problem: Problem) -> Quantities:
    rows = np.column_stack([*problem.limits, np.arange(problem.size)])
    return Quantities("parameters", Entry(), rows, (problem.size,), {})


def _call(function: Callable[..., Any], problem: Problem, params: Array) -> Array:
    """Pass the parameters that the function names. A formula's come as a dict by term too."""
    values: Values = {
        name: params[place].reshape(constraint.shape)
        for name, constraint, place, _ in problem.entries
    }
    arguments = inspect.signature(function).parameters.values()
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        return jnp.asarray(function(**values), float)
    whole = Coordinates(problem, jnp.ones(())).name(params)
    for predictor in problem.predictors:
        values[predictor.name] = dict(zip(predictor.terms, whole[predictor.name].T, strict=True))
    wanted = [each.name for each in arguments if each.name in values or each.default is each.empty]
    require_known(wanted, values, "parameter among the function's arguments")
    return jnp.asarray(function(**{name: values[name] for name in wanted}), float)


def derived(problem: Problem, function: Callable[..., Any]) -> Quantities:
    traced, result = trace_afresh(
        functools.partial(_call, function, problem),
        "The function",
        jax.ShapeDtypeStruct((problem.size,), np.float64),
    )
    places = np.arange(result.size)
    rows = np.column_stack([np.full((result.size, 2), [-np.inf, np.inf]), places])
    labels = {"entry": places} if result.shape else {}
    return Quantities("derived value", Function(traced, function), rows, result.shape, labels)


def quantiles(task: Task, probability: Any, at: Any) -> Quantities:
    problem, table = task.problem, Table(at)
    model, support = problem.model, problem.model.facts.support
    if model.facts.series or model.facts.event_ndim:
        raise ValueError(f"{model.name} has no quantiles: its observations are not lone numbers.")
    model.require("quantile")
    probability = as_floats(probability, "The probability")
    if not (probability.size and ((probability > 0) & (probability < 1)).all()):
        raise ValueError(f"The probability must lie between 0 and 1, but got {probability}.")
    needed = [*model.covariates, *(n for each in task.designs.values() for n in each.variables)]
    if missing := [name for name in needed if name not in table.names]:
        raise ValueError(f"The quantile depends on {missing[0]}; pass at={{{missing[0]!r}: ...}}.")
    offsets = {f"{name}.offset": OFFSET + name for name in problem.offsets}
    if offsets and table.frame is None:
        require_known(table.names, [*needed, *offsets], "key of at")
    given = {name: table.look_up(name) for name in [*needed, *offsets] if name in table.names}

    columns = {DESIGN + name: design.encode(given) for name, design in task.designs.items()}
    for name in given.keys() & {*model.covariates, *offsets}:
        columns[offsets.get(name, name)] = as_floats(given[name], name)
    layout = tuple((name, task.datasets.value_shapes[name]) for name in sorted(columns))
    shape = np.broadcast_shapes(
        probability.shape,
        *(columns[name].shape[: columns[name].ndim - len(own)] for name, own in layout),
    )
    count = math.prod(shape)
    rows = np.column_stack(
        [
            np.full((count, 2), [support.low, support.high]),
            np.broadcast_to(probability, shape).ravel(),
            *(
                np.broadcast_to(columns[name], shape + own).reshape(count, -1)
                for name, own in layout
            ),
        ]
    )
    labels = {
        name: np.broadcast_to(values, shape).ravel()
        for name, values in {"probability": probability, **given}.items()
        if not task.datasets.value_shapes.get(name)
    }
    return Quantities("quantile", Quantile(layout), rows, shape, labels, not support.discrete)
