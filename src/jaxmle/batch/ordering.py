"""Put the components of mixtures in a fixed order."""

import numpy as np

from jaxmle.batch.engine import Engine
from jaxmle.solve.components import component_order


def _spread(order: np.ndarray, place: slice) -> np.ndarray:
    """The positions of a parameter's numbers, a component at a time in that order."""
    return np.r_[place].reshape(order.shape[1], -1)[order].reshape(len(order), -1)


def sort_components(
    engine: Engine,
    requests: np.ndarray,
    held: np.ndarray,
    records: np.ndarray,
    paths: np.ndarray | None,
) -> None:
    """Reorder in place, unless held values, bounds or formulas tell the components apart."""
    problem = engine.problem
    if not problem.model.facts.components or not records.size:
        return
    if any(predictor.name == "weights" for predictor in problem.predictors):
        return
    record, request = engine.records.unpack(records), engine.requests.unpack(requests)
    order = component_order(problem, record.point)

    def positions() -> np.ndarray:
        return np.hstack([_spread(order, block.in_params) for block in problem.blocks])

    def pick(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.take_along_axis(
            values, np.expand_dims(places, tuple(range(1, values.ndim - 1))), -1
        )

    marks = np.concatenate([np.where(held, request.params, np.nan)[:, None], request.bounds], 1)
    same = np.isclose(marks, pick(marks, positions()), rtol=0, atol=0, equal_nan=True)
    order[~same.all(axis=(1, 2))] = np.arange(order.shape[1])

    places = positions()
    for field in (record.params, record.score, record.edge, record.reached, record.cov):
        field[...] = pick(field, places)
    record.cov[...] = pick(record.cov.swapaxes(1, 2), places)
    for name, _, _, place in problem.blocks:
        if name == "weights":
            odds = pick(np.pad(record.point[:, place], ((0, 0), (1, 0))), order)
            record.point[:, place] = odds[:, 1:] - odds[:, :1]
        else:
            record.point[:, place] = pick(record.point, _spread(order, place))
    if paths is not None:
        for side in (paths[..., : problem.size], paths[..., problem.size + 1 :]):
            side[...] = pick(side, places)
