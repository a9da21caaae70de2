"""The values that an observation can take, whatever the parameters."""

import dataclasses
import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array


@dataclasses.dataclass(frozen=True)
class Support:
    """Where observations lie. Data outside it get the status `invalid_data`.

    Attributes:
        description: Completes "observations must be ...".
        low, high: The ends of the range.
        closed: Whether the ends themselves can be observed.
        discrete: Whether only whole numbers occur, so that the density is a mass function.
        atom: Whether 0 has positive probability, though the rest is continuous.
        condition: A further test, `condition(x, **covariates)`.
        remedy: What to do about a value outside the support.
    """

    description: str = "finite"
    low: float = -math.inf
    high: float = math.inf
    closed: bool = False
    discrete: bool = False
    atom: bool = False
    condition: Callable[..., Array] | None = None
    remedy: str = "Correct it, or set it to NaN to leave it out."

    @property
    def interior(self) -> float:
        """A harmless stand-in for a masked observation."""
        if math.isinf(self.low):
            return min(0.0, self.high - 1)
        return self.low if self.discrete else min(self.low + 1, (self.low + self.high) / 2)

    def contains(self, x: Array, event_ndim: int, /, **covariates: Array) -> Array:
        above = x >= self.low if self.closed and math.isfinite(self.low) else x > self.low
        below = x <= self.high if self.closed and math.isfinite(self.high) else x < self.high
        inside = above & below
        if self.discrete:
            inside &= x == jnp.floor(x)
        if event_ndim:
            inside = inside.all(axis=-1)
        return inside if self.condition is None else inside & self.condition(x, **covariates)


REAL_LINE = Support()
POSITIVE = Support(
    "positive",
    low=0,
    remedy="Correct it or set it to NaN. For true zeros, use mle.zero_inflated or censoring.",
)
NONNEGATIVE = Support("zero or more", low=0, closed=True)
COUNTS = Support("whole numbers, zero or more", low=0, closed=True, discrete=True)
