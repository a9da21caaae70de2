"""Find each dataset's best maximum: a first try, and more starts for those that need them."""

import dataclasses

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.batch.verdict import diagnose
from jaxmle.solve.keys import WEIGHTS, X
from jaxmle.solve.lifting import count_starts
from jaxmle.solve.records import Controls, Outcome
from jaxmle.solve.starting import count_attempts

_SCATTERED_STARTS = 6
_ROUGHLY_LEVEL = 0.05
_CHUNK_CELLS = 2**22

# A finite maximum beats a degenerate corner, which beats having no evidence at all.
_RANK = np.zeros(len(Outcome), int)
_RANK[[Outcome.STALLED, Outcome.OUT_OF_STEPS, Outcome.DIVERGED]] = 1
_RANK[Outcome.UNBOUNDED] = 2
_RANK[[Outcome.CONVERGED, Outcome.BOUNDARY, Outcome.NOT_IDENTIFIED]] = _FINITE = 3
_RANK[[Outcome.DEGENERATE, Outcome.OUT_OF_RANGE, Outcome.NO_DATA, Outcome.INVALID_DATA]] = (
    _FINAL
) = 4


@dataclasses.dataclass(frozen=True)
class Strategy:
    """How hard to look.

    Attributes:
        retry: Whether a failed fit may be tried from other starts.
        starts: How many starts every dataset gets, or None to leave that to the model.
        given: The entries of `point` that the user chose, which only `starts` may override.
        restricted: Whether parameters are held or bounded, or the data incomplete. Each voids
            the model's word on degenerate data.
    """

    retry: bool
    starts: int | None
    seed: int
    given: np.ndarray
    restricted: bool


def maximize(
    engine: Engine, requests: np.ndarray, controls: Controls, strategy: Strategy
) -> np.ndarray:
    """The record of each dataset's best fit."""
    everyone = np.arange(engine.datasets.count)
    records = engine.run(everyone, requests, controls)
    record, facts = engine.records.unpack(records), engine.problem.model.facts
    small = record.nobs < facts.search_below
    if engine.problem.closed_form:
        return records
    if not strategy.starts and ((record.outcome == Outcome.CONVERGED) & ~small).all():
        return records
    if facts.degenerate and not strategy.restricted:
        _mark_degenerate(engine, records)
    diagnose(
        engine, everyone, requests, controls, engine.finish(everyone, requests, controls, records)
    )

    def rank() -> np.ndarray:
        return _RANK[record.outcome.astype(int)]

    search = _Search(engine, requests, controls, strategy, records)
    attempts = count_starts(engine.problem)
    if strategy.starts:
        search.from_own_starts(rank() < _FINAL, min(attempts, strategy.starts))
        search.from_scattered_starts(rank() < _FINAL, strategy.starts - attempts)
    elif strategy.retry:
        search.from_own_starts(
            (rank() < _FINAL) & (small | (record.outcome != Outcome.CONVERGED)), attempts
        )
        # A model with starts of its own has already had its say on a degenerate corner.
        has_own = count_attempts(engine.problem.model) > 1
        search.from_scattered_starts(rank() < (2 if has_own else _FINITE), _SCATTERED_STARTS)
    elif not strategy.given.all():
        search.from_scattered_starts(record.outcome == Outcome.BAD_START, _SCATTERED_STARTS)
    if facts.irregular:
        # Its own edges always admit the data, so a held one must have excluded them.
        record.outcome[record.outcome == Outcome.BAD_START] = Outcome.INVALID_DATA
    return records


def _mark_degenerate(engine: Engine, records: np.ndarray) -> None:
    record, datasets = engine.records.unpack(records), engine.datasets
    degenerate = engine.problem.model.facts.degenerate
    assert degenerate
    suspects = np.flatnonzero((_RANK[record.outcome.astype(int)] < _FINITE) & (record.nobs > 0))
    suspects = suspects[record.bad_row[suspects] < 0]
    size = max(1, _CHUNK_CELLS // max(datasets.length, 1))
    for first in range(0, len(suspects), size):
        chunk = suspects[first : first + size]
        x = datasets.take(X, chunk)
        absent = np.isnan(x).any(axis=tuple(range(2, x.ndim)))
        if WEIGHTS in datasets.columns:
            absent |= ~(datasets.take(WEIGHTS, chunk) > 0)
        x[absent] = np.nan
        record.outcome[chunk[degenerate(x)]] = Outcome.DEGENERATE


@dataclasses.dataclass(frozen=True)
class _Search:
    """Improves `records` in place. All the starts of a round run as one batch."""

    engine: Engine
    requests: np.ndarray
    controls: Controls
    strategy: Strategy
    records: np.ndarray

    def from_own_starts(self, wanted: np.ndarray, attempts: int) -> None:
        for indices, requests in self._repeated(wanted, attempts - 1):
            request = self.engine.requests.unpack(requests)
            request.attempt[...] = np.repeat(np.arange(1, attempts), len(indices))
            self._keep_best(indices, requests)

    def from_scattered_starts(self, wanted: np.ndarray, count: int) -> None:
        """Starts around the first. Every dataset gets the same pattern, whatever its company."""
        if count <= 0 or not wanted.any():
            return
        has_unit = self.engine.problem.has_unit
        generator = np.random.default_rng(self.strategy.seed)
        # A location may belong many of its own scales away, which a log seldom does.
        reach = np.geomspace(1, np.where(has_unit, 2, 30), count)
        pattern = generator.normal(size=reach.shape) * reach
        # Larger scales first: they widen a support that shut out some of the data.
        pattern[:2] = np.outer([2, 6], has_unit)[:count]
        if not self.strategy.starts:
            pattern[:, self.strategy.given] = 0
        record = self.engine.records.unpack(self.records)
        for indices, requests in self._repeated(wanted, count):
            request = self.engine.requests.unpack(requests)
            moves = (pattern[:, None] * record.unit[indices]).reshape(request.point.shape)
            centre = np.tile(record.start[indices], (count, 1))
            request.point[...] = np.where(request.held != 0, np.nan, centre + moves)
            self._keep_best(indices, requests)

    def _repeated(self, wanted: np.ndarray, count: int) -> "list[tuple[np.ndarray, np.ndarray]]":
        """Chunks of the wanted datasets, each with its requests `count` times over."""
        indices = np.flatnonzero(wanted) if count > 0 else np.arange(0)
        size = max(1, _CHUNK_CELLS // (max(count, 1) * self.engine.records.height))
        chunks = [indices[first : first + size] for first in range(0, len(indices), size)]
        return [(chunk, np.tile(self.requests[:, chunk], count)) for chunk in chunks]

    def _keep_best(self, indices: np.ndarray, requests: np.ndarray) -> None:
        engine, count = self.engine, requests.shape[1] // len(indices)
        repeated, best = np.tile(indices, count), engine.records.unpack(self.records)
        # Most starts only find the same edge again, so follow them there only if they lead.
        found = engine.solve(repeated, requests, self.controls._replace(level=_ROUGHLY_LEVEL))
        rough = engine.records.unpack(found)
        beaten = (_RANK[best.outcome[repeated].astype(int)] == _FINITE) & (
            rough.loglik <= best.loglik[repeated]
        )
        rough.outcome[(rough.outcome == Outcome.STALLED) & beaten] = Outcome.OUT_OF_STEPS
        rough.outcome[rough.outcome == Outcome.STALLED] = Outcome.UNFINISHED
        diagnose(
            engine,
            repeated,
            requests,
            self.controls,
            engine.finish(repeated, requests, self.controls, found),
        )
        for candidates in np.split(found, count, axis=1):
            new = engine.records.unpack(candidates)
            rank, to_beat = _RANK[new.outcome.astype(int)], _RANK[best.outcome[indices].astype(int)]
            higher = new.loglik > best.loglik[indices] + 1e-9 + 1e-13 * np.abs(new.loglik)
            wins = (rank > to_beat) | ((rank == _FINITE) & (to_beat == _FINITE) & higher)
            self.records[:, indices[wins]] = candidates[:, wins]
