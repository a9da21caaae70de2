"""An orthonormal basis for a design, in which raw years fit as well as centred ones."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxmle.modeling.summaries import total
from jaxmle.solve.lanes import once
from jaxmle.solve.linear import multiply
from jaxmle.solve.problem import Problem
from jaxmle.solve.rows import Rows

# What is left of a column is rounding error if it is below this share of all that cancelled.
_DEPENDENT = 2e-14
# Pairwise products are worth storing while they fit in cache.
_MOST_PRODUCTS = 2**17


class Basis(NamedTuple):
    """The search moves coordinates in this basis, and users see coefficients of the design.

    Attributes:
        vectors: One in each row, with mean square 1. A dependent column has zeros, so the
            likelihood is flat along its coordinate alone.
        mean: Of each vector.
        forward, backward: The matrices from coefficients to coordinates, and back.
        shared: Whether all datasets of a block have this same basis.
    """

    vectors: Array
    mean: Array
    forward: Array
    backward: Array
    shared: bool

    def coefficients(self, coordinates: Array) -> Array:
        return multiply(self.backward, coordinates[..., None, :])

    def coordinates(self, coefficients: Array) -> Array:
        return multiply(self.forward, coefficients[..., None, :])

    def predict(self, coordinates: Array, rows: Rows) -> Array:
        """The link in each row, along the last axis. Padding repeats the first real row."""
        links = coordinates @ self.vectors
        first = multiply(coordinates, self.vectors[:, rows.first])
        return jnp.where(rows.weights != 0, links, once(first)[..., None])

    def project(self, values: Array) -> Array:
        """The sum over rows of the values times each vector."""
        return values @ self.vectors.T

    def gram(self, other: "Basis", values: Array) -> Array:
        """The sum over rows of the values times each pair of vectors."""
        if not self.shared or len(self.vectors) * other.vectors.size > _MOST_PRODUCTS:
            return (self.vectors * values) @ other.vectors.T
        # One matrix product then serves every dataset of the block.
        pairs = np.indices((len(self.vectors), len(other.vectors)))
        pairs = np.sort(pairs, axis=0) if other is self else pairs
        (left, right), places = np.unique(pairs.reshape(2, -1), axis=1, return_inverse=True)
        sums = values @ (self.vectors[left] * other.vectors[right]).T
        return sums[places.reshape(pairs.shape[1:])]


def make_basis(problem: Problem, rows: Rows, name: str, apart: Sequence[bool]) -> Basis:
    """Gram-Schmidt, twice. A coordinate that is `apart` stays a multiple of its coefficient."""
    design, identity = rows.designs[name].T, jnp.eye(len(apart))
    weights = (design != 0).any(axis=0) * 1.0 if problem.shared_design else rows.weights
    weights = weights / jnp.maximum(total(weights), 1e-300)
    if not problem.transform:
        return Basis(design, design @ weights, identity, identity, problem.shared_design)
    order, joins = jnp.asarray(np.argsort(apart, kind="stable")), 1.0 - jnp.asarray(apart)

    def norm(values: Array) -> Array:
        return jnp.sqrt(total(values * values * weights))

    sizes = norm(design)

    def add_column(step: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        vectors, forward, backward = state
        index = order[step]
        left, parts = design[index], jnp.zeros(len(apart))
        for _ in range(2):
            overlap = (vectors @ (left * weights)) * joins
            left, parts = left - overlap @ vectors, parts + overlap
        recipe = identity[index] - multiply(backward, parts)
        cancelled, length = jnp.abs(recipe) * sizes, norm(left)
        dependent = ~(length > _DEPENDENT * cancelled.sum())
        length = jnp.where(dependent, jnp.where(sizes[index] > 0, sizes[index], 1.0), length)
        # Only the columns that truly take part in a dependence are to be named in the verdict.
        bystander = dependent & (cancelled < 1e-10 * cancelled.max()) & (identity[index] == 0)
        return (
            vectors.at[index].set(jnp.where(dependent, 0.0, left / length)),
            forward.at[:, index].set(parts + length * identity[index]),
            backward.at[:, index].set(jnp.where(bystander, 0.0, recipe / length)),
        )

    empty: tuple[Array, ...] = (jnp.zeros_like(design), 0 * identity, 0 * identity)
    vectors, forward, backward = lax.fori_loop(0, len(apart), add_column, empty)
    return Basis(vectors, vectors @ weights, forward, backward, problem.shared_design)
