"""Where each of many profiles reaches its level: Newton's method, kept within a bracket.

Distances run outwards from the maximum, along a link. The root is that of twice the fall in
log-likelihood.
"""

from typing import NamedTuple

import numpy as np

# The last correction is a Newton step, whose error is about the square of this.
_CLOSE = 5e-4
# The pull's curvature as a multiple of the profile's. A stiffer one makes a narrow valley.
_STIFFNESS = 10.0
_GROWTH = 4.0
# An end beyond this along a log or logit, or this many errors along a line, is the edge.
_FAR_LINK, _FAR_LINE = 150.0, 1e13
_FLAT = 0.01


class RootSearch(NamedTuple):
    """Arrays over the ends that are still sought.

    Attributes:
        far, plateau: The distance that counts as the edge: always, and if the profile is flat.
        distance, root, slope: The last point found.
        inside, outside: The bracket.
        crossed: Whether `outside` is beyond the level, and not just where a refit failed.
        aim: The distance to try next.
    """

    level: np.ndarray
    far: np.ndarray
    plateau: np.ndarray
    distance: np.ndarray
    root: np.ndarray
    slope: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    crossed: np.ndarray
    aim: np.ndarray
    firmness: np.ndarray

    @classmethod
    def begin(
        cls, level: np.ndarray, error: np.ndarray, origin: np.ndarray, is_line: np.ndarray
    ) -> "RootSearch":
        """First aim at the Wald end, if there is one."""
        guess = np.where(is_line & (origin != 0), np.abs(origin) / 8, 1.0)
        error = np.where((error > 0) & (error < np.inf), error, guess)
        error, zeros = np.where(is_line, error, np.minimum(error, 2)), np.zeros_like(level)
        far = np.where(is_line, _FAR_LINE * error, _FAR_LINK)
        plateau = np.where(is_line, 3 * np.abs(origin) + 8 * error, _FAR_LINK)
        return cls(
            level,
            far,
            plateau,
            zeros,
            zeros,
            1 / error,
            zeros,
            zeros + np.inf,
            zeros != 0,
            level * error,
            zeros + _STIFFNESS,
        )

    def keep(self, which: np.ndarray) -> "RootSearch":
        return RootSearch(*(each[which] for each in self))

    def pull(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and stiffness whose force should balance the profile's slope at the aim."""
        slope = np.maximum(self.slope, 0)
        stiffness = self.firmness * np.maximum(slope, np.maximum(self.level, 1) / self.aim) ** 2
        force = np.clip(self.root + slope * (self.aim - self.distance), 0, self.level) * slope
        return self.aim + force / stiffness, stiffness

    def advance(
        self, here: np.ndarray, root: np.ndarray, force: np.ndarray
    ) -> tuple["RootSearch", np.ndarray, np.ndarray]:
        """Take in the refits, NaN for a failed one. Also gives the ends, and which are final."""
        fitted, step, moved = ~np.isnan(here), self.aim - self.distance, here - self.distance
        slope, short = np.where(root > 1e-3, force / root, 0), self.level - root
        below, correction = fitted & (short > 0), short / slope
        inside = np.where(below, np.maximum(here, self.inside), self.inside)
        outside = np.where(
            below, self.outside, np.where(fitted, np.minimum(here, self.outside), self.aim)
        )
        crossed = np.where(below, self.crossed, fitted)

        met = fitted & (slope > 0) & (abs(correction) < 2 * _CLOSE * here)
        met &= abs(short) < _CLOSE * np.minimum(self.level, 1)
        blocked = below & (step > 0) & (abs(moved) < 1e-6 * step) & (force > 0)
        levelled = (moved > self.distance) & (abs(root - self.root) < 1e-3 * short)
        levelled &= (root > _FLAT) | (here > self.plateau)
        endless = below & ~crossed & (levelled | (here > self.far))
        # A profile that jumps between two maxima has no point at the level itself.
        closed = outside - inside < 1e-9 * inside
        ends = np.select(
            [met, blocked, endless, closed & crossed],
            [here + correction, here, np.inf, inside],
            np.nan,
        )

        # The cubic through this point and the last bends Newton's step.
        bend = (2 * slope + self.slope - 3 * (root - self.root) / moved) / moved
        proposal = here + correction / (
            1 + np.nan_to_num(bend * correction / slope).clip(-0.3, 0.3)
        )
        ceiling = np.minimum(outside, _GROWTH * np.maximum(inside, self.aim))
        fallback = np.where(np.isinf(outside), ceiling, (inside + outside) / 2)
        # Where the profile is not concave, a soft pull lets the refit slip far from its aim.
        slipped = abs(here - self.aim) > 0.5 * abs(step)
        # A refit that failed may only have had too far to go, so the way there opens again.
        reopened = below & ~crossed & (outside - inside < 0.1 * inside)
        following = self._replace(
            distance=np.where(fitted, here, self.distance),
            root=np.where(fitted, root, self.root),
            slope=np.where(fitted, slope, self.slope),
            inside=inside,
            outside=np.where(reopened, np.inf, outside),
            crossed=crossed,
            aim=np.where((proposal > inside) & (proposal < ceiling), proposal, fallback),
            firmness=np.where(slipped, np.minimum(10 * self.firmness, 1e6), self.firmness),
        )
        return following, ends, met | blocked | endless | closed
