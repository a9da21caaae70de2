"""The local shape of the likelihood where fits stalled: which directions are flat."""

from typing import NamedTuple

import numpy as np

from jaxmle.solve.records import Record

# A fit is level if no more than this much log-likelihood is within reach.
_LEVEL = 1e-4
# An eigenvalue of a matrix with unit diagonal that is below this is rounding error.
_ROUNDING = 1e-11


class Curvature(NamedTuple):
    """Arrays over stalled fits. Directions are measured in `unit`.

    Attributes:
        gain: The log-likelihood that `step` should gain.
        step: Newton's step, kept short.
        level: Whether the fit is at a stationary value, up to its flat directions.
        axes: The coordinates along which the likelihood has no curvature to speak of.
        ridges: Columns that span the other flat directions, padded with zeros.
        projector: Takes a direction to its part within the ridges.
        inverse: The covariance within the directions that are not flat.
        on_ridge: The coordinates that take part in a ridge, level or not.
    """

    unit: np.ndarray
    gain: np.ndarray
    step: np.ndarray
    level: np.ndarray
    axes: np.ndarray
    ridges: np.ndarray
    projector: np.ndarray
    inverse: np.ndarray
    on_ridge: np.ndarray


def examine(record: Record, has_unit: np.ndarray) -> Curvature:
    free = record.free != 0
    # A unit taken at a steep start is too small, and would make everything look flat.
    reach = np.maximum(np.abs(record.point), np.abs(record.point - record.reference))
    unit = np.where(free, np.where(has_unit, record.unit, np.maximum(record.unit, reach)), 1)
    hessian = record.hessian * unit[:, :, None] * unit[:, None, :]
    diagonal = np.abs(np.diagonal(hessian, axis1=1, axis2=2))
    scale = np.sqrt(np.maximum(diagonal, 1))

    def decompose(kept: np.ndarray) -> tuple[np.ndarray, ...]:
        """Eigenvalues at unit diagonal, unit-length directions, and the curvature along each."""
        scaled = hessian / scale[:, :, None] / scale[:, None, :]
        both = kept[:, :, None] & kept[:, None, :]
        values, vectors = np.linalg.eigh(
            np.where(both, np.nan_to_num(scaled).clip(-1e50, 1e50), np.eye(kept.shape[1]))
        )
        directions = vectors / scale[:, :, None]
        lengths = np.linalg.norm(directions, axis=1)
        return (
            values,
            vectors,
            kept[:, :, None] * directions / lengths[:, None, :],
            values / lengths**2,
        )

    values, vectors, directions, curvatures = decompose(free)
    on_ridge = (vectors**2 * (np.abs(values) < 1e-8)[:, None, :]).sum(axis=2) > 0.01
    slopes = np.einsum("fi,fid->fd", record.gradient * unit, directions)
    moves = np.clip(-slopes / np.maximum(np.abs(curvatures), 1e-300), -3, 3)
    gain = np.abs(slopes * moves).sum(axis=1)
    step = np.einsum("fid,fd->fi", directions, moves)

    # On the way to an edge, the curvature is about as large as the gain that is left.
    # Where the fit is still on the move, it may be some times larger.
    drifting = np.where(np.abs(moves) > 1e-3, 2 * np.abs(curvatures), 0).max(axis=1)
    # A unit that is the whole way travelled magnifies it again.
    magnified = np.where((unit > record.unit).any(axis=1), np.minimum(1e8 * gain, 1e-4), 0)
    faint = np.clip(np.max([1e3 * gain, drifting, magnified], axis=0), 1e-8, 1e-2)[:, None]
    no_way_up = ((curvatures > -faint) | (values > -_ROUNDING)).all(axis=1)
    axes = free & (diagonal < faint)
    values, vectors, directions, curvatures = decompose(free & ~axes)
    flat = (np.abs(curvatures) < faint) | (np.abs(values) < _ROUNDING)
    level = (gain < _LEVEL) & no_way_up
    ridges = directions * flat[:, None, :]
    within = (vectors * flat[:, None, :]) @ vectors.swapaxes(1, 2)
    projector = within / scale[:, :, None] * scale[:, None, :]
    variances = np.where(flat, 0, 1 / np.where(flat, 1, curvatures))
    inverse = (directions * variances[:, None, :]) @ directions.swapaxes(1, 2)
    return Curvature(unit, gain, step, level, axes, ridges, projector, inverse, on_ridge)
