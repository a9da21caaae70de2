"""Everything about a fit that is fixed when it is compiled."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmle.modeling.constraints import Constraint
from jaxmle.modeling.models import Model
from jaxmle.solve.trust_region import Newton, newton


class Block(NamedTuple):
    """One parameter's place in the two flat vectors that describe a fit.

    `params` holds the values that users see. `point` holds the unconstrained numbers behind them.
    """

    name: str
    constraint: Constraint
    in_params: slice
    in_point: slice


def lay_out(constraints: Mapping[str, Constraint]) -> tuple[Block, ...]:
    blocks, params, point = [], 0, 0
    for name, constraint in constraints.items():
        ends = params + math.prod(constraint.shape), point + constraint.dimension
        blocks.append(Block(name, constraint, slice(params, ends[0]), slice(point, ends[1])))
        params, point = ends
    return tuple(blocks)


@dataclasses.dataclass(frozen=True)
class Problem:
    """A model and the options that change the compiled program.

    Attributes:
        internal: Whether the search runs in the model's internal parameters.
        bounded: Whether the request carries bounds.
        closed_form: Whether to return the closed form as it is, with no search or certificate.
        fingerprint: Tells apart two states of a user's function that reads outside variables.
    """

    model: Model
    optimizer: Any = dataclasses.field(default_factory=newton)
    transform: bool = True
    trace: bool = False
    internal: bool = False
    bounded: bool = False
    closed_form: bool = False
    fingerprint: Hashable = None

    @property
    def descends(self) -> bool:
        """Whether the optimizer rejects its own bad steps."""
        return isinstance(self.optimizer, Newton)

    @property
    def searched(self) -> Model:
        """The model whose parameters the optimizer moves."""
        internal = self.model.facts.internal
        return internal.model if self.internal and internal else self.model

    @functools.cached_property
    def blocks(self) -> tuple[Block, ...]:
        return lay_out(self.model.constraints)

    @property
    def size(self) -> int:
        """The length of `params`."""
        return self.blocks[-1].in_params.stop

    @property
    def dimension(self) -> int:
        """The length of `point`."""
        return self.blocks[-1].in_point.stop

    @functools.cached_property
    def limits(self) -> np.ndarray:
        """The lower and upper edge of each entry of `params`."""
        limits = [np.reshape(block.constraint.limits, (2, -1)) for block in self.blocks]
        return np.concatenate(limits, axis=1)

    @functools.cached_property
    def has_unit(self) -> np.ndarray:
        """Which entries of `point` are logs or logits."""
        each = [constraint.has_unit for constraint in self.searched.constraints.values()]
        return np.concatenate(each) & self.transform
