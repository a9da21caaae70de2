"""Read a call to `fit` or `fit_many` into all that the engine needs."""

import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import Any, TypedDict

import numpy as np

from jaxmle.batch.datasets import Datasets
from jaxmle.batch.search import Strategy
from jaxmle.batch.shapes import FEW
from jaxmle.inputs.columns import gather_columns, grouped_datasets, make_datasets, trim_ends
from jaxmle.inputs.dimensions import strip_dimensions
from jaxmle.inputs.formulas import Design, add_designs, read_variables
from jaxmle.inputs.groups import group_rows, number_clusters
from jaxmle.inputs.labels import Labels
from jaxmle.inputs.models import check_model, resolve_model, size_model
from jaxmle.inputs.options import (
    as_mapping,
    check_predictors,
    check_problem,
    choose_covariance,
    make_controls,
    make_requests,
    require_count,
)
from jaxmle.inputs.tables import Table
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.pickling import distinct_part, reduce_fields
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.keys import CLUSTER, DESIGN, OFFSET
from jaxmle.solve.problem import Predictor, Problem, coefficient_names
from jaxmle.solve.records import Controls
from jaxmle.solve.trust_region import newton


class Options(TypedDict, total=False):
    """The keyword options of `fit` and `fit_many`, which `fit` describes."""

    start: Mapping[str, Any] | None
    fixed: Mapping[str, Any] | None
    bounds: Mapping[str, tuple[Any, Any]] | None
    weights: Any
    truncation: tuple[Any, Any] | None
    data: Any
    formulas: Mapping[str, str] | None
    offset: Mapping[str, Any] | None
    cov: str | None
    cluster: Any
    optimizer: Any
    transform: bool
    max_steps: int | None
    tol: float | None
    trace: bool
    starts: int | None
    seed: int


@dataclasses.dataclass(frozen=True)
class Task:
    """A checked call.

    Attributes:
        requests: A column for each dataset.
        fixed: The names that the user holds.
        designs: By parameter, for those with a formula.
    """

    problem: Problem
    datasets: Datasets
    requests: np.ndarray
    controls: Controls
    strategy: Strategy
    fixed: tuple[str, ...]
    designs: Mapping[str, Design]
    labels: Labels

    def __reduce__(self) -> Any:
        return reduce_fields(self)

    @functools.cached_property
    def held(self) -> np.ndarray:
        """Which entries of `params` are fixed."""
        held = np.zeros(self.problem.size, bool)
        for entry in self.problem.entries:
            held[entry.in_params] = entry.name in self.fixed
        return held

    @property
    def dimension(self) -> int:
        """How many numbers are estimated."""
        entries = self.problem.entries
        return sum(each.constraint.dimension for each in entries if each.name not in self.fixed)


def read_task(
    family: Model | str,
    x: Any,
    options: Options,
    axis: int | None = None,
    by: Any = None,
    dim: Any = None,
    closed_form: bool = False,
) -> Task:
    """`axis` is None for one dataset."""
    require_known(options, Options.__annotations__, "option")
    model = resolve_model(family)
    x, options, axis, labels = strip_dimensions(x, options, axis, dim, model.facts.event_ndim)
    start, fixed, bounds, formulas, offset = (
        as_mapping(options.get(name), name)
        for name in ("start", "fixed", "bounds", "formulas", "offset")
    )
    optimizer, starts = options.get("optimizer"), options.get("starts")
    transform = bool(options.get("transform", True))
    if starts is not None:
        require_count(starts, "starts", 1)
    check_predictors(model, formulas, offset, fixed)
    datasets, designs, labels = _read_data(model, x, options, axis, by, labels)
    model = size_model(model, datasets, fixed, start)
    if closed_form and is_incomplete(datasets.columns):
        raise ValueError("There is no closed form for censored data; use mle.fit.")

    restricted = bool(fixed or bounds or formulas or offset) or is_incomplete(datasets.columns)
    problem = Problem(
        model,
        optimizer=newton() if optimizer is None else optimizer,
        predictors=tuple(
            _predictor(model, name, designs[name].terms, [*fixed, *bounds], start)
            for name in model.constraints
            if name in designs
        ),
        offsets=tuple(name for name in model.constraints if name in offset),
        shared_design=shares_design(datasets),
        transform=transform,
        trace=bool(options.get("trace")),
        internal=bool(model.facts.internal and transform and not restricted),
        bounded=bool(bounds),
        cov=choose_covariance(model, options.get("cov"), options.get("cluster") is not None),
        closed_form=closed_form,
        fingerprint=check_model(model, datasets, [*formulas, *offset]),
    )
    check_problem(problem, start, bounds)
    given = np.full(problem.dimension, problem.internal and bool(start))
    for entry in problem.entries:
        given[entry.in_point] |= entry.name in start or entry.name in fixed
    strategy = Strategy(
        retry=not start and optimizer is None,
        starts=starts and int(starts),
        seed=options.get("seed", 0),
        given=given,
        restricted=restricted,
    )
    requests = make_requests(problem, datasets.shape, start, fixed, bounds)
    controls = make_controls(problem, options.get("max_steps"), options.get("tol"))
    return Task(problem, datasets, requests, controls, strategy, tuple(fixed), designs, labels)


def shares_design(datasets: Datasets) -> bool:
    """Whether the designs are the same throughout a batch that runs in blocks."""
    designs = [column for name, column in datasets.columns.items() if name.startswith(DESIGN)]
    return (
        bool(designs)
        and datasets.count > FEW
        and datasets.offsets is None
        and all(set(distinct_part(design).shape[:-2]) == {1} for design in designs)
    )


def _read_data(
    model: Model, x: Any, options: Options, axis: int | None, by: Any, labels: Labels
) -> tuple[Datasets, dict[str, Design], Labels]:
    table, formulas = Table(options.get("data")), options.get("formulas")
    columns = gather_columns(model, x, options.get("weights"), table, options.get("truncation"))
    for name, values in (options.get("offset") or {}).items():
        columns[OFFSET + name] = table.look_up(values)
    if options.get("cluster") is not None:
        columns[CLUSTER] = number_clusters(table.look_up(options["cluster"]))
    if formulas:
        variables, columns[DESIGN] = read_variables(formulas.values(), table)
    if table.frame is not None:
        labels = dataclasses.replace(labels, library=table.frame.implementation)
    if by is None:
        datasets = make_datasets(columns, model.facts.event_ndim, axis)
    else:
        groups = group_rows(table, by)
        datasets = grouped_datasets(columns, model.facts.event_ndim, groups)
        keyless = groups.length - len(groups.order)
        labels = dataclasses.replace(labels, keys=groups.keys, keyless=keyless)
    designs: dict[str, Design] = {}
    if formulas:
        datasets, designs = add_designs(formulas, variables, datasets)
    return (
        trim_ends(datasets) if model.facts.series and not datasets.lazy else datasets,
        designs,
        labels,
    )


def _predictor(
    model: Model,
    name: str,
    terms: tuple[str, ...],
    restricted: Collection[str],
    started: Collection[str],
) -> Predictor:
    names = np.reshape(coefficient_names(name, model.constraints[name], terms), (-1, len(terms)))

    def among(chosen: list[str]) -> tuple[bool, ...]:
        return tuple(any(each in chosen for each in column) for column in names.T)

    return Predictor(name, terms, among([*restricted]), among([*restricted, *started]))
