"""`Fit`, the result of fitting one dataset or many."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Unpack

import numpy as np

from jaxmle.batch.meter import metered
from jaxmle.findings import Derived, Intervals, Significance
from jaxmle.inference import goodness, quantities
from jaxmle.inference.intervals import IntervalOptions, find_ends
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.report import frames
from jaxmle.report.results import Result
from jaxmle.report.summary import describe_many, summarize_one
from jaxmle.report.tables import Table
from jaxmle.selection import ByName, Selection, frozen
from jaxmle.solution import Estimates
from jaxmle.solve.records import Outcome


class FitWarning(UserWarning):
    """A fit ended somewhere other than at a certified interior maximum."""


class Trace(NamedTuple):
    """The optimizer's path. The axis of steps follows the batch's, with the start at index 0."""

    params: ByName
    loglik: np.ndarray
    score: ByName


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """Estimates for one dataset or a batch. Each value has the batch's leading axes.

    Index a batch as you would an array: `fits[3]`, `fits[~fits.converged]`. Text is a label, as
    in `fits["N123"]`, and `sel` takes labels of any type.
    """

    _selection: Selection

    @property
    def model(self) -> Model:
        return self._selection.problem.model

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch's axes: () for one dataset."""
        return self._selection.shape

    @functools.cached_property
    def params(self) -> ByName:
        """The estimates, with any fixed values."""
        return self._selection.by_name(self._get("params"))

    @functools.cached_property
    def stderr(self) -> ByName:
        """Standard errors from the observed information: 0 if fixed, NaN on an edge."""
        return self._selection.by_name(self._get("stderr"))

    @functools.cached_property
    def score(self) -> ByName:
        """The partial derivatives of the log-likelihood at `params`."""
        return self._selection.by_name(self._get("score"))

    @functools.cached_property
    def at_boundary(self) -> ByName:
        """Whether each estimate lies on an edge."""
        return self._selection.by_name(self._get("at_boundary"))

    @property
    def cov(self) -> Any:
        """The covariance of the estimates, in the order of `params`, with arrays flattened."""
        return self._get("cov")

    @property
    def loglik(self) -> Any:
        """The log-likelihood, with all its constants."""
        return self._get("loglik")

    @property
    def aic(self) -> Any:
        return self._get("aic")

    @property
    def bic(self) -> Any:
        return self._get("bic")

    @property
    def nobs(self) -> Any:
        """The number of observations used, or the sum of their weights."""
        return self._get("nobs")

    @property
    def steps(self) -> Any:
        """How many updates the optimizer made from the winning start."""
        return self._get("steps")

    @functools.cached_property
    def status(self) -> Any:
        """One of "converged", "boundary", "unbounded", "not_identified", "not_converged",
        "no_data" and "invalid_data"."""
        status = self._get("status")
        return frozen(status) if self.shape else str(status)

    @property
    def converged(self) -> Any:
        """Whether the status is "converged"."""
        converged = self._selection.estimates.outcome == int(Outcome.CONVERGED)
        return converged.reshape(self.shape) if self.shape else bool(converged[0])

    @functools.cached_property
    def message(self) -> Any:
        """The cause of the status, and a remedy if it needs one."""
        indices, converged = self._selection.indices, np.ravel(self.converged)
        messages = np.empty(len(indices), object)
        messages[~converged] = [
            self._selection.solution.message(index) for index in indices[~converged]
        ]
        if converged.any():
            messages[converged] = self._selection.solution.message(indices[converged][0])
        return frozen(messages.reshape(self.shape))

    @functools.cached_property
    def trace(self) -> Trace | None:
        """The path, if fitted with `trace=True`. A short path in a batch repeats its end."""
        if self._selection.solution.paths is None:
            return None
        paths = self._selection.arrange(self._selection.take(self._selection.solution.paths))[
            ..., : np.max(self.steps, initial=0) + 1, :
        ]
        size = self._selection.solution.problem.size
        return Trace(
            self._selection.by_name(paths[..., :size]),
            paths[..., size],
            self._selection.by_name(paths[..., size + 1 :]),
        )

    def confint(
        self, level: float = 0.95, method: str = "wald", **options: Unpack[IntervalOptions]
    ) -> Intervals:
        """Confidence intervals, as (low, high) by name. They are NaN where the fit failed.

        Args:
            method: "wald", on the link scale; "profile"; or "bootstrap", by percentiles.
            side: "both", or "lower" or "upper" for one bound. The other end is then the edge.
            reps, seed: For the bootstrap. By default 999 and 0.
            resample: "parametric" or "rows". By default rows only for censored or clustered
                data, or a model with no sampler.
        """
        selection = self._selection
        every = quantities.parameters(selection.problem)
        return Intervals(selection, find_ends(selection, every, level, method, options))

    def quantile(self, probability: Any, at: Any = None) -> Derived:
        """A quantile of the untruncated distribution, such as a return level.

        `at` gives each covariate a value, in a dict or a dataframe. Arrays broadcast with the
        probability. An offset is 0 unless `at` has it, as "mu.offset".
        """
        return Derived(self._selection, quantities.quantiles(self._selection.task, probability, at))

    def derive(self, function: Callable[..., Any]) -> Derived:
        """A JAX function of the parameters it names, as in `lambda shape, rate: shape / rate`.

        A parameter with a formula comes as a dict by term, so `mu["x"]` is "mu.x".
        """
        return Derived(self._selection, quantities.derived(self._selection.problem, function))

    def goodness_of_fit(
        self, statistic: str | None = None, *, reps: int = 999, seed: int | None = 0
    ) -> Significance:
        """Test the model against the data, by refitting `reps` datasets simulated from the fit.

        `statistic` is "ad" (Anderson-Darling, the default), "ks" (Kolmogorov-Smirnov) or "cvm"
        (Cramér-von Mises, the default for Pareto and Uniform).
        """
        statistic = goodness.choose_statistic(self._selection, statistic)
        with metered("Simulating", len(self._selection.indices) * reps):
            tally = goodness.assess_fit(self._selection, statistic, reps, seed)
        title = (
            f"{self.model.name} goodness of fit: {goodness.TITLES[statistic]}, {reps:,} replicates"
        )
        return Significance(self._selection, title, tally.columns)

    def plot(self, kind: str | None = None, *, ax: Any = None, **options: Any) -> Any:
        """Draw with matplotlib, and return the figure.

        One fit offers "diagnostics" (the default: the next four), "density", "cdf", "qq", "pp",
        "return_level", "likelihood" and "profile". A batch offers "estimates".
        """
        from jaxmle.plots import draw

        return draw(self._selection, kind, ax, options)

    def sel(self, **labels: Any) -> "Fit":
        """The fits with these keys or coordinates. If they leave only one, that fit."""
        self._require_batch()
        columns = frames.label_columns(self._selection, np.arange(len(self._selection.indices)))
        require_known(labels, columns, "label")
        wanted = np.ones(len(self._selection.indices), bool)
        for name, label in labels.items():
            values = frames.as_array(columns[name])
            wanted &= values == (np.datetime64(label) if values.dtype.kind == "M" else label)
        if not wanted.any():
            raise KeyError(f"No dataset has the labels {labels}.")
        found = self._selection.indices[wanted]
        return Fit(Selection(self._selection.solution, found.squeeze()))

    def __len__(self) -> int:
        self._require_batch()
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> "Fit":
        self._require_batch()
        labels, task = key if isinstance(key, tuple) else (key,), self._selection.task
        if any(isinstance(label, str) for label in labels):
            return self.sel(
                **dict(
                    zip([*task.labels.keys, *task.labels.dims][: len(labels)], labels, strict=True)
                )
            )
        return Fit(self._selection.narrow(key))

    def __iter__(self) -> Iterator["Fit"]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> Any:
        return Fit, (Selection(self._selection.solution, self._selection.positions),)

    def _require_batch(self) -> None:
        if not self.shape:
            raise TypeError("This is a single fit, not a batch; its estimates are in .params.")

    def _get(self, field: str) -> Any:
        return self._selection.arrange(getattr(self._selection.estimates, field))

    def _columns(self, errors: bool = True) -> frames.Columns:
        found, labels = self._selection.estimates, self._selection.solution.labels
        columns = dict(zip(labels, found.params.T, strict=True))
        if errors:
            columns |= {
                f"{label}_stderr": found.stderr[:, place] for place, label in enumerate(labels)
            }
        figures = {"loglik": found.loglik, "nobs": found.nobs, "status": found.status}
        return columns | {name + "_" * (name in columns): each for name, each in figures.items()}

    def _table(self) -> Table:
        selection, task = self._selection, self._selection.task
        if self.shape:
            keyless = task.labels.keyless if selection.positions is None else 0
            return self._tabulate(
                *describe_many(self.model, selection.estimates, keyless), self._columns(False)
            )
        found = Estimates(*map(selection.arrange, selection.estimates))
        return summarize_one(self.model, selection.solution.labels, task.held, found, self.message)


def selections_of(fits: Iterable[Any]) -> list[Selection]:
    if strays := [fit for fit in fits if not isinstance(fit, Fit)]:
        raise TypeError(
            f"Expected results of fit or fit_many, but got a {type(strays[0]).__name__}."
        )
    return [fit._selection for fit in fits]
