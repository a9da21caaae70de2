"""Everything about a fit that is fixed when it is compiled."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxmle.modeling.constraints import Constraint, Simplex, real
from jaxmle.modeling.models import Model
from jaxmle.pickling import reduce_functions
from jaxmle.solve.keys import DESIGN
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
class Predictor:
    """A parameter whose link is linear in the columns of a design.

    Attributes:
        terms: The columns' names, which make no difference to the program.
        restricted: Which columns have a coefficient that is held or bounded.
        started: Which have one that is restricted or has a start.
    """

    name: str
    terms: tuple[str, ...] = dataclasses.field(compare=False)
    restricted: tuple[bool, ...]
    started: tuple[bool, ...]


def coefficient_names(name: str, constraint: Constraint, terms: tuple[str, ...]) -> list[str]:
    """As in "mu.x". Each link of a vector has a set of its own, as in "p[1].x"."""
    first = int(isinstance(constraint, Simplex))  # its links are log odds against entry 0
    links = [f"{name}[{first + index}]" for index in range(constraint.dimension)]
    return [f"{link}.{term}" for link in (links if constraint.shape else [name]) for term in terms]


class Target(Protocol):
    """A number that follows from the parameters. A row of `width` numbers says which."""

    @property
    def width(self) -> int: ...

    def on_link_scale(self, coordinates: Any, point: Any, row: Any) -> Any: ...


@dataclasses.dataclass(frozen=True)
class Problem:
    """A model and the options that change the compiled program.

    Attributes:
        offsets: The parameters whose link gets a column added to it.
        shared_design: Whether the designs come once, and not with each dataset.
        internal: Whether the search runs in the model's internal parameters.
        bounded: Whether the request carries bounds.
        cov: "observed", "opg" or "sandwich".
        target: A function of the parameters that each request pulls towards a value.
        closed_form: Whether to return the closed form as it is, with no search or certificate.
        fingerprint: Tells apart two states of a user's function that reads outside variables.
    """

    model: Model
    optimizer: Any = dataclasses.field(default_factory=newton)
    predictors: tuple[Predictor, ...] = ()
    offsets: tuple[str, ...] = ()
    shared_design: bool = False
    transform: bool = True
    trace: bool = False
    internal: bool = False
    bounded: bool = False
    cov: str = "observed"
    target: "Target | None" = None
    closed_form: bool = False
    fingerprint: Hashable = None

    def __reduce__(self) -> Any:
        return reduce_functions(self)

    @property
    def descends(self) -> bool:
        """Whether the optimizer rejects its own bad steps."""
        return isinstance(self.optimizer, Newton)

    @property
    def outline(self) -> "Problem":
        """Only what gives `params` their meaning, as a key for programs that do no search."""
        return Problem(
            self.model,
            predictors=self.predictors,
            offsets=self.offsets,
            fingerprint=self.fingerprint,
        )

    @property
    def shared_columns(self) -> list[str]:
        return [DESIGN + predictor.name for predictor in self.predictors if self.shared_design]

    @property
    def searched(self) -> Model:
        """The model whose parameters the optimizer moves."""
        internal = self.model.facts.internal
        return internal.model if self.internal and internal else self.model

    @functools.cached_property
    def blocks(self) -> tuple[Block, ...]:
        """One for each of the model's parameters, or for all its coefficients."""
        return lay_out(self.with_coefficients(self.model.constraints))

    @functools.cached_property
    def entries(self) -> tuple[Block, ...]:
        """One for each name that users see."""
        terms = {predictor.name: predictor.terms for predictor in self.predictors}
        constraints: dict[str, Constraint] = {}
        for name, constraint in self.model.constraints.items():
            if name in terms:
                names = coefficient_names(name, constraint, terms[name])
                constraints.update(dict.fromkeys(names, real))
            else:
                constraints[name] = constraint
        return lay_out(constraints)

    def with_coefficients(self, constraints: Mapping[str, Constraint]) -> dict[str, Constraint]:
        replaced = dict(constraints)
        for predictor in self.predictors:
            own = constraints[predictor.name]
            shape = (own.dimension,) * bool(own.shape) + (len(predictor.terms),)
            replaced[predictor.name] = dataclasses.replace(real, shape=shape)
        return replaced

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
        constraints = self.with_coefficients(self.searched.constraints).values()
        return np.concatenate([each.has_unit for each in constraints]) & self.transform
