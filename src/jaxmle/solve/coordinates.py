"""The map between unconstrained numbers and named parameters, for one dataset."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import real
from jaxmle.modeling.facts import Values
from jaxmle.solve.problem import Block, Problem, lay_out


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """Converts between `point`, `params` and the arguments of the log density.

    Attributes:
        scale: The unit of the data that the log density sees.
        nudge: Added to `params`, so that a held value survives the link to its last bit.
    """

    problem: Problem
    scale: Array
    nudge: Array | None = None

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The parameters of the searched model, with the links in use."""
        constraints = self.problem.searched.constraints
        if not self.problem.transform:
            constraints = {
                name: dataclasses.replace(real, shape=constraint.shape)
                for name, constraint in constraints.items()
            }
        return lay_out(constraints)

    def split(self, point: Array) -> dict[str, Array]:
        """Each parameter's own unconstrained numbers. A scalar parameter gets a scalar."""
        return {
            block.name: point[block.in_point]
            if block.constraint.shape
            else point[block.in_point][0]
            for block in self.blocks
        }

    def values(self, links: Mapping[str, Array]) -> Values:
        """The searched model's parameters by name."""
        values = {
            block.name: block.constraint.constrain(links[block.name]) for block in self.blocks
        }
        if self.nudge is None or self.problem.internal:
            return values
        return jax.tree.map(jnp.add, values, self.name(self.nudge))

    def arguments(self, links: Mapping[str, Array]) -> Values:
        """The parameter arguments of the log density, in its unit."""
        model = self.problem.searched
        units = model.facts.units
        values = {
            name: value * (1 / self.scale) ** units[name] if name in units else value
            for name, value in self.values(links).items()
        }
        arguments = model.arguments(values)
        if self.problem.transform:
            for name, argument in model.linked.items():
                arguments[argument] = links[name]
                if name in units:
                    arguments[argument] -= units[name] * jnp.log(self.scale)
        return arguments

    def named(self, point: Array) -> Values:
        """The public parameters by name."""
        values = self.values(self.split(point))
        internal = self.problem.model.facts.internal
        return internal.outward(**values) if self.problem.internal and internal else values

    def params(self, point: Array) -> Array:
        return self.flatten(self.named(point))

    def point(self, params: Array) -> Array:
        """The inverse of `params`."""
        values = self.name(params)
        internal = self.problem.model.facts.internal
        if self.problem.internal and internal:
            values = internal.inward(**values)
        return jnp.concatenate(
            [block.constraint.unconstrain(values[block.name]) for block in self.blocks]
        )

    def name(self, params: Array) -> Values:
        return {
            block.name: params[block.in_params].reshape(block.constraint.shape)
            for block in self.problem.blocks
        }

    def flatten(self, values: Mapping[str, Array]) -> Array:
        """`params` from values by name. An absent one is NaN."""
        each = [
            jnp.broadcast_to(values.get(block.name, jnp.nan), block.constraint.shape)
            for block in self.problem.blocks
        ]
        return jnp.concatenate([value.ravel() for value in each])

    def is_inside(self, point: Array) -> Array:
        """Whether each parameter is in its range, as a link would ensure."""
        low, high = self.problem.limits
        return ((point >= low) & (point <= high)).all()
