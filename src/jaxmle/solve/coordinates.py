"""The map between unconstrained numbers and named parameters, for one dataset."""

import dataclasses
from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array

from jaxmle.modeling.constraints import Constraint, real
from jaxmle.modeling.facts import Values
from jaxmle.solve.basis import Basis
from jaxmle.solve.keys import OFFSET
from jaxmle.solve.linear import multiply
from jaxmle.solve.problem import Block, Problem, lay_out
from jaxmle.solve.rows import Rows


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """Converts between `point`, `params` and the arguments of the log density.

    Attributes:
        scale: The unit of the data that the log density sees.
        nudge: By name. Added to a held value, so that it survives the link to its last bit.
        bases: For each parameter that has a formula.
    """

    problem: Problem
    scale: Array
    nudge: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    bases: Mapping[str, Basis] = dataclasses.field(default_factory=dict)

    @property
    def constraints(self) -> dict[str, Constraint]:
        """The parameters of the searched model, with the links in use."""
        return {
            name: constraint
            if self.problem.transform or name in self.bases
            else dataclasses.replace(real, shape=constraint.shape)
            for name, constraint in self.problem.searched.constraints.items()
        }

    @property
    def blocks(self) -> tuple[Block, ...]:
        return lay_out(self.problem.with_coefficients(self.constraints))

    def split(self, point: Array) -> dict[str, Array]:
        """Each parameter's own unconstrained numbers. A scalar parameter gets a scalar."""
        return {
            name: point[place].reshape(
                constraint.shape if name in self.bases or not constraint.shape else -1
            )
            for name, constraint, _, place in self.blocks
        }

    def links(self, point: Array, rows: Rows) -> dict[str, Array]:
        """The same, but a parameter with a formula gets a first axis of rows."""
        return {
            name: self.bases[name].predict(own, rows).T if name in self.bases else own
            for name, own in self.split(point).items()
        }

    def values(self, links: Mapping[str, Array]) -> Values:
        """The searched model's parameters by name, from one row's links."""
        values = {name: each.constrain(links[name]) for name, each in self.constraints.items()}
        return {**values, **{name: values[name] + bit for name, bit in self.nudge.items()}}

    def arguments(self, links: Mapping[str, Array], row: Mapping[str, Array]) -> Values:
        """The parameter arguments of the log density in one row, in its unit."""
        model = self.problem.searched
        units, values = model.facts.units, self.values(links)
        links = {
            name: links[name] for name in links if self.problem.transform or name in self.bases
        }
        for name in self.problem.offsets:
            constraint = model.constraints[name]
            link = links[name] if name in links else constraint.unconstrain(values[name])[0]
            links[name] = link + row[OFFSET + name]
            values[name] = constraint.constrain(links[name])
        arguments = model.arguments(
            {
                name: value * (1 / self.scale) ** units[name] if name in units else value
                for name, value in values.items()
            }
        )
        for name, argument in model.linked.items():
            if name in links:
                arguments[argument] = links[name]
                if name in units:
                    arguments[argument] -= units[name] * jnp.log(self.scale)
        return arguments

    def named(self, point: Array) -> Values:
        """The public parameters by name, with a formula's coefficients as one array."""
        own = self.split(point)
        values = self.typical(point)
        for name, basis in self.bases.items():
            values[name] = basis.coefficients(own[name])
        return values

    def typical(self, point: Array) -> Values:
        """The model's parameters by name. One with a formula is at its mean link, less offset."""
        links = self.split(point)
        for name, basis in self.bases.items():
            links[name] = multiply(links[name], basis.mean)
        values = self.values(links)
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
        for name, basis in self.bases.items():
            values[name] = basis.coordinates(values[name])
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
