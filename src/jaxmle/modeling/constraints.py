"""The range of a parameter, and the smooth map that covers it from unconstrained numbers."""

import abc
import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.special.elementary import softplus


class Constraint(abc.ABC):
    """The set that a parameter lies in."""

    shape: tuple[int, ...]

    @property
    def dimension(self) -> int:
        """How many free numbers fix a value."""
        return math.prod(self.shape)

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value that each entry can approach."""
        return np.full(self.shape, -np.inf), np.full(self.shape, np.inf)

    @property
    def has_unit(self) -> np.ndarray:
        """Which free numbers are logs or logits, so that a step of 1 is sizeable in any model."""
        return np.ones(self.dimension, bool)

    @abc.abstractmethod
    def constrain(self, free: Array) -> Array:
        """The value at `dimension` free numbers."""

    @abc.abstractmethod
    def unconstrain(self, value: Array) -> Array:
        """The inverse of `constrain`."""

    @abc.abstractmethod
    def contains(self, values: Any, edges: bool) -> Any:
        """Whether each value of a NumPy or JAX stack is in the set, or if `edges`, on its edge."""


@dataclasses.dataclass(frozen=True)
class Interval(Constraint):
    """An open interval, for a scalar or for each entry of a vector."""

    low: float
    high: float
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"in ({self.low:g}, {self.high:g})"

    @property
    def is_real(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.shape, self.low), np.full(self.shape, self.high)

    @property
    def has_unit(self) -> np.ndarray:
        return np.full(self.dimension, not self.is_real)

    def from_link(self, link: Array) -> Array:
        """The inverse link, elementwise."""
        if self.is_real:
            return link
        if math.isinf(self.high):
            return self.low + jnp.exp(link)
        if math.isinf(self.low):
            return self.high - jnp.exp(-link)
        # Unlike `sigmoid`, this has a derivative that does not round to 0 near the upper end.
        return self.low + (self.high - self.low) * jnp.exp(-softplus(-link))

    def to_link(self, value: Array) -> Array:
        """The link, elementwise: identity, log or logit."""
        if self.is_real:
            return value
        above = 0.0 if math.isinf(self.low) else jnp.log(value - self.low)
        below = 0.0 if math.isinf(self.high) else jnp.log(self.high - value)
        return jnp.asarray(above - below)

    def constrain(self, free: Array) -> Array:
        return self.from_link(free.reshape(self.shape))

    def unconstrain(self, value: Array) -> Array:
        return self.to_link(value).reshape(-1)

    def contains(self, values: Any, edges: bool) -> Any:
        if edges and not self.is_real:
            inside = (values >= self.low) & (values <= self.high)
        else:
            inside = (values > self.low) & (values < self.high)
        return inside.all(axis=-1) if self.shape else inside


@dataclasses.dataclass(frozen=True)
class Angle(Interval):
    """A direction, reported within [-pi, pi]."""

    def constrain(self, free: Array) -> Array:
        return wrap_angle(super().constrain(free))


def wrap_angle(angle: Array) -> Array:
    return angle - 2 * math.pi * jnp.round(angle / (2 * math.pi))


@dataclasses.dataclass(frozen=True)
class Simplex(Constraint):
    """Positive numbers that sum to 1, as log odds against the first."""

    shape: tuple[int]

    def __str__(self) -> str:
        return "positive and sum to 1"

    @property
    def dimension(self) -> int:
        return self.shape[0] - 1

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.shape), np.ones(self.shape)

    def constrain(self, free: Array) -> Array:
        return jax.nn.softmax(jnp.concatenate([jnp.zeros(1), free]))

    def unconstrain(self, value: Array) -> Array:
        # The floor keeps the odds finite where a probability is zero.
        logs = jnp.log(jnp.where(value == 0, 1e-20, value))
        return logs[1:] - logs[0]

    def contains(self, values: Any, edges: bool) -> Any:
        signs = values >= 0 if edges else values > 0
        return signs.all(axis=-1) & (abs(values.sum(axis=-1) - 1) < 1e-6)


@dataclasses.dataclass(frozen=True)
class Ordered(Constraint):
    """Increasing numbers, as the first and the logs of the gaps."""

    shape: tuple[int]

    def __str__(self) -> str:
        return "increasing"

    @property
    def has_unit(self) -> np.ndarray:
        return np.arange(self.dimension) > 0

    def constrain(self, free: Array) -> Array:
        return jnp.cumsum(jnp.concatenate([free[:1], jnp.exp(free[1:])]))

    def unconstrain(self, value: Array) -> Array:
        return jnp.concatenate([value[:1], jnp.log(jnp.diff(value))])

    def contains(self, values: Any, edges: bool) -> Any:
        gaps = values[..., 1:] - values[..., :-1]
        return (gaps > 0).all(axis=-1) & (abs(values) < np.inf).all(axis=-1)


@dataclasses.dataclass(frozen=True)
class Covariance(Constraint):
    """A positive definite matrix, as its Cholesky factor with each row over its diagonal entry.

    The logs of that diagonal carry all the units. The other entries are stored as inverse sinh,
    which for two variables is Fisher's z, so that they too grow as logs towards an edge.
    """

    shape: tuple[int, int]

    def __str__(self) -> str:
        return "symmetric and positive definite"

    @property
    def dimension(self) -> int:
        return self.shape[0] * (self.shape[0] + 1) // 2

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        return np.where(np.eye(self.shape[0]), 0.0, -np.inf), np.full(self.shape, np.inf)

    def constrain(self, free: Array) -> Array:
        size = self.shape[0]
        unit = jnp.eye(size).at[np.tril_indices(size, -1)].set(jnp.sinh(free[size:]))
        factor = jnp.exp(free[:size, None]) * unit
        return factor @ factor.T

    def unconstrain(self, value: Array) -> Array:
        factor = jnp.linalg.cholesky(value)
        diagonal = jnp.diagonal(factor)
        below = (factor / diagonal[:, None])[np.tril_indices(self.shape[0], -1)]
        return jnp.concatenate([jnp.log(diagonal), jnp.arcsinh(below)])

    def contains(self, values: Any, edges: bool) -> Any:
        spread = abs(values.diagonal(axis1=-2, axis2=-1)) ** 0.5
        scaled = values / (spread[..., None] * spread[..., None, :])
        symmetric = (abs(scaled - scaled.swapaxes(-1, -2)) < 1e-6).all(axis=(-2, -1))
        xp = values.__array_namespace__()
        return symmetric & (xp.linalg.eigvalsh(xp.nan_to_num(scaled))[..., 0] > 0)


@dataclasses.dataclass(frozen=True)
class Stack(Constraint):
    """Several values of one vector or matrix constraint, along a new first axis."""

    each: Constraint
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.shape[0]} values, each {self.each}"

    @property
    def dimension(self) -> int:
        return self.shape[0] * self.each.dimension

    @property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.each.limits
        return np.broadcast_to(low, self.shape), np.broadcast_to(high, self.shape)

    @property
    def has_unit(self) -> np.ndarray:
        return np.tile(self.each.has_unit, self.shape[0])

    def constrain(self, free: Array) -> Array:
        return jax.vmap(self.each.constrain)(free.reshape(self.shape[0], -1))

    def unconstrain(self, value: Array) -> Array:
        return jax.vmap(self.each.unconstrain)(value).ravel()

    def contains(self, values: Any, edges: bool) -> Any:
        return self.each.contains(values, edges).all(axis=-1)


def stack(each: Constraint, count: int) -> Constraint:
    if isinstance(each, Interval) and not each.shape:
        return vector(count, each)
    return Stack(each, (count, *each.shape))


def interval(low: float, high: float) -> Interval:
    """A parameter strictly between `low` and `high`. Either may be infinite."""
    if not low < high:
        raise ValueError(f"A range needs low < high, but got ({low}, {high}).")
    return Interval(float(low), float(high))


def greater_than(low: float) -> Interval:
    """A parameter above `low`."""
    return interval(low, math.inf)


real = interval(-math.inf, math.inf)
positive = greater_than(0)
unit_interval = interval(0, 1)
angle = Angle(-math.inf, math.inf)


def vector(length: int, each: Interval = real) -> Interval:
    """A vector whose entries each lie in a range, by default the real line."""
    return dataclasses.replace(each, shape=(_checked(length),))


def simplex(length: int) -> Simplex:
    """Probabilities that sum to 1."""
    return Simplex((_checked(length),))


def ordered(length: int) -> Ordered:
    """An increasing vector."""
    return Ordered((_checked(length),))


def covariance(size: int) -> Covariance:
    """A symmetric positive definite matrix with `size` rows."""
    return Covariance((_checked(size), _checked(size)))


def _checked(length: int) -> int:
    if not isinstance(length, int | np.integer) or length < 1:
        raise ValueError(f"A parameter's length must be a positive integer, but got {length!r}.")
    return int(length)
