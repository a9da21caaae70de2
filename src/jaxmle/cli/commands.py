"""The commands and their flags."""

import contextlib
import dataclasses
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import click
import jax
import numpy as np
import platformdirs

from jaxmle import comparison
from jaxmle.cli.reading import Dialect, read_columns
from jaxmle.cli.writing import FORMATS, replacing, write_csv, write_table
from jaxmle.extras import require
from jaxmle.families import FAMILIES
from jaxmle.fitting import fit_many
from jaxmle.inputs.censoring import censored
from jaxmle.inputs.models import resolve_model
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.report.statuses import count_statuses
from jaxmle.report.tables import Table
from jaxmle.result import Fit, FitWarning

_CANDIDATES = {
    "counts": "poisson negative_binomial zero_inflated_poisson",
    "positive numbers": "exponential gamma weibull lognormal log_logistic normal",
    "real numbers": "normal student_t logistic gumbel gev skew_normal",
}
_ROLES = ("column", "event", "entry", "weights", "trials")
_OUTPUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_SHARED = [
    click.argument("file", type=click.File("rb")),
    click.option("--column", required=True, metavar="NAME", help="The observations."),
    click.option(
        "--by", multiple=True, metavar="NAME", help="Fit each group. Repeat for several keys."
    ),
    click.option("--event", metavar="NAME", help="1 or true for an event, 0 or false if censored."),
    click.option(
        "--entry", metavar="NAME", help="The time at which each row came under observation."
    ),
    click.option("--weights", metavar="NAME", help="How many times each row occurs."),
    click.option(
        "--trials", metavar="NAME", help="The number of trials, for the binomial families."
    ),
    click.option(
        "--output",
        type=_OUTPUT,
        help="A .csv, .parquet or .json file, or - for CSV on standard output.",
    ),
    click.option(
        "--sep", metavar="CHAR", help="The separator, if not a comma, semicolon, tab or bar."
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is ambiguous."
    ),
    click.option("--encoding", default="utf-8", show_default=True, help="The text encoding."),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="A further spelling of missing, such as -999.",
    ),
    click.option(
        "--skip-footer",
        type=click.IntRange(0),
        metavar="N",
        help="Drop the last N rows, such as totals.",
    ),
]


def _reads_a_file(command: Callable[..., int]) -> Callable[..., int]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="jaxmle")
def commands() -> None:
    """Fit distributions to the columns of a file, by maximum likelihood.

    FILE is CSV, TSV or Parquet, or - for standard input. The exit status is 0 when the table was
    written, 1 when no dataset could be fitted, and 2 for a wrong call or an unreadable file.

    \b
    jaxmle fit lives.csv --column hours --family weibull --by part --event failed
    jaxmle compare lives.csv --column hours
    """


@commands.command()
@click.option("--family", required=True, metavar="NAME", help="One that `jaxmle families` lists.")
@_reads_a_file
@click.option(
    "--quantile",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="Add this quantile and its standard error. Repeatable.",
)
@click.option("--plot", type=_OUTPUT, help="Draw the fit to a .png, .svg or .pdf file.")
def fit(family: str, quantile: Sequence[float], plot: Path | None, **flags: Any) -> int:
    """Fit one family to a column of FILE, or to each group in it."""
    model = _family(family, flags)
    if plot:
        _check_destination(plot, (".png", ".svg", ".pdf"), flags["file"])
        require("matplotlib", "plots", "--plot").use("Agg")
    fits = _Job.read(flags).fit(model)
    table, notes = fits.to_frame(), []
    for probability in quantile:
        level, name = fits.quantile(probability), f"quantile_{probability}"
        for title, values in ((name, level.value), (f"{name}_stderr", level.stderr)):
            table = table.append_column(title, [np.ravel(values)])
        if not fits.shape:
            notes.append(f"{probability} quantile {level.value:.6g}, stderr {level.stderr:.6g}")
    statuses = np.ravel(fits.status)
    summary = f"{model.name}: {count_statuses(statuses) or 'no groups'}"
    _deliver(
        table, flags["output"], summary, None if fits.shape else "\n".join([str(fits), *notes])
    )
    fitted = np.isin(statuses, ["converged", "boundary", "not_identified"])
    if not fitted.any():
        cause = np.ravel(fits.message)[0] if len(statuses) else "No row has a key."
        click.echo(f"No dataset could be fitted. {cause}", err=True)
    elif plot:
        with replacing(plot) as scratch:
            fits.plot().savefig(scratch, dpi=130)
    return int(not fitted.any())


@commands.command()
@click.option(
    "--family",
    multiple=True,
    metavar="NAME",
    help="A candidate. By default, those that suit the data.",
)
@_reads_a_file
@click.option("--criterion", type=click.Choice(["aic", "bic"]), default="aic", show_default=True)
def compare(family: Sequence[str], criterion: str, **flags: Any) -> int:
    """Rank families for a column of FILE, or for each group in it."""
    models = [_family(name, flags) for name in family]
    job = _Job.read(flags)
    models = models or job.candidates()
    # Compiling is most of the work, and releases the interpreter's lock.
    with ThreadPoolExecutor() as pool:
        fits = list(pool.map(job.fit, models))
    names = {each: name for name, each in FAMILIES.items()}
    ranking = comparison.compare(
        {names[model]: each for model, each in zip(models, fits, strict=True)}, criterion
    )
    _deliver(ranking.to_frame(), flags["output"], str(ranking).partition("\n")[0])
    if failed := bool(np.all(ranking.best_index < 0)):
        click.echo("No dataset could be fitted by any of these families.", err=True)
    return int(failed)


@commands.command()
def families() -> int:
    """List the families, with their parameters and the values that they describe."""
    rows = [
        (name, ", ".join(each.constraints), each.facts.support.description)
        for name, each in FAMILIES.items()
        if not each.facts.event_ndim
    ]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    for row in [("family", "parameters", "observations"), *rows]:
        click.echo("".join(map(str.ljust, row, widths)).rstrip())
    vectors = ", ".join(name for name, each in FAMILIES.items() if each.facts.event_ndim)
    click.echo(f"\nIn Python only: {vectors}.")
    return 0


@dataclasses.dataclass(frozen=True)
class _Job:
    table: Any
    keys: list[str]

    @classmethod
    def read(cls, flags: dict[str, Any]) -> "_Job":
        file: BinaryIO = flags["file"]
        if flags["output"] not in (None, Path("-")):
            _check_destination(flags["output"], FORMATS, file)
        dialect = Dialect(
            **{field.name: flags[field.name] for field in dataclasses.fields(Dialect)}
        )
        numbers = {role: flags[role] for role in _ROLES if flags[role] is not None}
        table, keys = read_columns(file.read(), numbers, flags["by"], dialect)
        keyless = np.any([table[key].is_null().to_numpy() for key in keys], axis=0).sum()
        if keyless:
            click.echo(f"{keyless:,} rows have no {' or '.join(keys)} and were left out.", err=True)
        return cls(table, keys)

    def fit(self, model: Model) -> Fit:
        given = {role: f":{role}" for role in _ROLES if f":{role}" in self.table.column_names}
        table = self.table
        if "trials" in given:
            table = table.append_column("trials", table[":trials"])
        x = censored(":column", ":event") if "event" in given else ":column"
        options: Any = {"weights": given.get("weights"), "truncation": (given.get("entry"), None)}
        return fit_many(model, x, data=table, by=self.keys or None, **options)

    def candidates(self) -> list[Model]:
        if ":trials" in self.table.column_names:
            return [FAMILIES["binomial"], FAMILIES["beta_binomial"]]
        x = self.table[":column"].drop_null().to_numpy()
        # Whole numbers that seldom tie, such as hours, are measurements.
        whole = (
            len(x)
            and (x % 1 == 0).all()
            and x.min() >= 0
            and ":event" not in self.table.column_names
        )
        kind = "positive numbers" if (x > 0).all() else "real numbers"
        kind = "counts" if whole and (x.min() == 0 or 2 * len(np.unique(x)) <= len(x)) else kind
        click.echo(f"Comparing families for {kind}; choose others with --family.", err=True)
        return [FAMILIES[name] for name in _CANDIDATES[kind].split()]


def _family(name: str, flags: dict[str, Any]) -> Model:
    model = resolve_model(name)
    if model.facts.event_ndim:
        raise ValueError(f"{model.name} describes vectors, not one column; fit it from Python.")
    if bool(model.covariates) != (flags["trials"] is not None):
        raise ValueError(f"{model.name} {'needs' if model.covariates else 'takes no'} --trials.")
    return model


def _check_destination(path: Path, suffixes: Sequence[str], source: BinaryIO) -> None:
    """Before the work, not after it."""
    require_known([path.suffix.lower()], suffixes, f"format of {path.name}:")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")
    with contextlib.suppress(OSError):  # no such file yet
        if os.path.samestat(path.stat(), os.fstat(source.fileno())):
            raise ValueError(f"{path} is the input file; write to another.")


def _deliver(table: Any, output: Path | None, summary: str, text: str | None = None) -> None:
    if output is None:
        rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
        click.echo(text or Table(summary, table.column_names, rows).text())
        return
    if output == Path("-"):
        write_csv(table, sys.stdout)
    else:
        write_table(table, output)
    click.echo(summary, err=True)


def _use_compilation_cache() -> None:
    """It holds machine code, so only its owner may write to it."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("jaxmle")
        with contextlib.suppress(OSError):  # with no cache, it only compiles each time
            folder.mkdir(0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def main() -> None:
    _use_compilation_cache()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(run(sys.argv[1:] or ["--help"]))


def run(arguments: Sequence[str]) -> int:
    """The exit status. A wrong call gets one line, and no traceback."""
    try:
        # The table has the statuses.
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            return commands.main(arguments, "jaxmle", standalone_mode=False)
    except click.Abort:
        return 130
    except (click.ClickException, ValueError, TypeError, ImportError, OSError) as error:
        cause = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"Error: {' '.join(cause.split())}", err=True)
        return 2
