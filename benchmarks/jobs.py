"""The rows of the speed benchmark beyond plain families: shapes, features and inference.

Each group yields functions that make a row, so that one row's data is in memory at a time.
"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import iminuit
import jax.numpy as jnp
import jax.scipy.stats
import lifelines
import numpy as np
import optax
import pandas as pd
import peers
import statsmodels.api as sm
import xarray as xr
from rows import Peer, Row, draw, family_peers, plain_row
from scipy import special, stats

import jaxmle as mle
from jaxmle.cli.commands import run
from jaxmle.families import FAMILIES

BOTH = ("shape", "scale")


@mle.model(shape=mle.positive, scale=mle.positive)
def users_weibull(x, shape, scale):
    return jnp.log(shape / scale) + (shape - 1) * jnp.log(x / scale) - (x / scale) ** shape


@mle.model(shape=mle.positive, rate=mle.positive)
def users_gamma(x, shape, rate):
    return jax.scipy.stats.gamma.logpdf(x, shape, scale=1 / rate)


@mle.model(mu=mle.positive, size=mle.positive)
def users_negative_binomial(x, mu, size):
    return jax.scipy.stats.nbinom.logpmf(x, size, size / (size + mu))


def weibull_in_logs(x, shape, scale):
    z = shape * (jnp.log(x) - jnp.log(scale))
    return jnp.log(shape) + z - jnp.exp(z) - jnp.log(x)


def weibull_moments(x):
    shape = 1.2825 / jnp.log(x).std()
    return jnp.array([shape, jnp.exp(jnp.log(x).mean() + 0.5772 / shape)])


def scipy_weibull(x):
    return stats.weibull_min.fit(x, floc=0)[::2]


SCIPY_WEIBULL = partial(peers.loop, scipy_weibull, BOTH)
LBFGS_WEIBULL = partial(peers.vmapped_lbfgs, weibull_in_logs, BOTH, weibull_moments)


def families(count):
    for name in FAMILIES:
        yield partial(plain_row, name, count, 200)


def shapes(count):
    yield partial(
        plain_row,
        "weibull",
        count,
        200,
        ("Rfast, parallel", partial(peers.in_r, "colweibull.mle(x, parallel = TRUE)", BOTH), 5),
        ("numba by hand", peers.numba_weibull, 1.5),
        ("vmap of optax.lbfgs", LBFGS_WEIBULL, 12),
        (
            "vmap of optimistix",
            partial(peers.vmapped_bfgs, weibull_in_logs, BOTH, weibull_moments),
            2,
        ),
        ("scipy", SCIPY_WEIBULL, 750),
    )
    yield partial(plain_row, "weibull", 1, 200, ("scipy", SCIPY_WEIBULL, 5))
    yield partial(plain_row, "weibull", 1, 500 * count, ("scipy", SCIPY_WEIBULL, 50))
    scipy_gev = partial(
        peers.loop,
        lambda x: np.multiply(stats.genextreme.fit(x), [-1, 1, 1]),
        ("shape", "loc", "scale"),
    )
    yield partial(plain_row, "gev", count, 50, ("scipy", scipy_gev, 1000))
    for name in ("weibull", "gamma", "normal", "gev", "negative_binomial"):
        yield partial(plain_row, name, 1, 30)
    for name in ("weibull", "gamma", "normal"):
        yield partial(plain_row, name, 50 * count, 10)
    for name in ("gamma", "normal"):
        yield partial(plain_row, name, 1, 500 * count)


def _through(interface, job, count):
    """A Weibull fit through an interface. The ragged ones have heavy-tailed sizes."""
    x, generator = draw("weibull", count, 200), np.random.default_rng(0)
    shape, datasets = f"{count:,} x 200", x
    if interface in ("list", "dataframe"):
        sizes = np.minimum(10 * (1 + generator.pareto(1.1, count)), 20_000).astype(int)
        datasets = [generator.weibull(generator.uniform(1, 3), size) for size in sizes]
        shape = f"{count:,} ragged"
    groups = np.repeat(np.arange(count), [len(each) for each in datasets])
    table = pd.DataFrame({"g": groups, "x": np.concatenate(datasets)})
    table["event"] = generator.random(len(table)) < 0.7
    table["w"], table["z"] = generator.integers(1, 4, len(table)), generator.normal(size=len(table))
    parts = [part for _, part in table[table["g"] < 300].groupby("g")]

    def arranged(name):
        if interface in ("dataframe", "command"):
            return name
        column = table[name].to_numpy()
        if interface == "list":
            return np.split(column, np.flatnonzero(np.diff(groups)) + 1)
        column = column.reshape(count, 200)
        return xr.DataArray(column, dims=("g", "row")) if interface == "xarray" else column

    first, options = arranged("x"), {}
    if job == "plain":
        rivals = [Peer("scipy", partial(SCIPY_WEIBULL, datasets))]
        if shape.endswith("200"):
            rivals += family_peers("weibull", x)
    elif job == "weighted":
        options, fit = {"weights": arranged("w")}, lambda part: scipy_weibull(part.x.repeat(part.w))
        rivals = [Peer("scipy", partial(peers.loop, fit, BOTH, parts))]
    elif job == "censored":
        first = mle.censored(first, arranged("event"))
        rivals = [
            Peer(
                "scipy",
                partial(peers.loop, _scipy_censored, BOTH, parts),
                750 if interface == "array" else 2,
            ),
            Peer("lifelines", partial(peers.loop, _lifelines_censored, BOTH, parts)),
        ]
    else:
        options = {"data": {"z": arranged("z")}, "formulas": {"scale": "~ z"}}
        rivals = [Peer("lifelines", partial(peers.loop, _lifelines_regression, ["scale.z"], parts))]

    if interface == "command":
        ours = _command(
            table, {"weighted": ["--weights", "w"], "censored": ["--event", "event"]}.get(job, [])
        )
        rivals = [Peer(*each[:2], None) for each in rivals]
    elif interface == "dataframe":
        options |= {"data": table.sample(frac=1, random_state=0), "by": "g"}
    if interface != "command":
        ours = partial(mle.fit_many, mle.Weibull, first, **options)
    return Row(f"weibull, {job}", interface, shape, count, ours, rivals)


def _scipy_censored(part):
    return scipy_weibull(
        stats.CensoredData.right_censored(part.x.to_numpy(), ~part.event.to_numpy())
    )


def _lifelines_censored(part):
    fit = lifelines.WeibullFitter().fit(part.x, part.event)
    return fit.rho_, fit.lambda_


def _lifelines_regression(part):
    return [lifelines.WeibullAFTFitter().fit(part[["x", "z"]], "x").params_["lambda_", "z"]]


def _command(table, flags):
    """From a CSV file to a Parquet file, within this process."""
    folder = tempfile.TemporaryDirectory()
    table.to_csv(source := Path(folder.name, "in.csv"), index=False)

    def ours(kept=folder):
        output = Path(kept.name, "out.parquet")
        arguments = ["--column", "x", "--by", "g", "--family", "weibull", "--output", str(output)]
        with contextlib.redirect_stderr(io.StringIO()):
            run(["fit", str(source), *arguments, *flags])
        found = pd.read_parquet(output).astype({"g": int}).sort_values("g")
        return {name: (found[name].to_numpy(), found[f"{name}_stderr"].to_numpy()) for name in BOTH}

    return ours


def interfaces(count):
    for job in ("plain", "weighted", "censored", "regression"):
        for interface in ("array", "list", "dataframe", "xarray", "command"):
            if (job, interface) != ("regression", "command"):
                yield partial(
                    _through, interface, job, count // 4 if interface == "command" else count
                )
    yield partial(_long_table, count * 5 // 2)


def _long_table(count):
    """Shuffled groups, beside the array fit plus pandas' own mean and deviation."""
    x = draw("weibull", count, 100)
    table = pd.DataFrame({"g": np.arange(count).repeat(100), "x": x.ravel()}).sample(
        frac=1, random_state=0
    )

    def baseline(x):
        table.groupby("g").agg(["mean", "std"])
        return mle.fit_many(mle.Weibull, x).params

    def ours():
        (fits := mle.fit_many(mle.Weibull, "x", data=table, by="g")).to_frame()
        return fits

    rival = Peer("groupby and the array fit", partial(peers.vectorised, baseline, x), 1 / 3)
    return Row("weibull, to_frame", "dataframe", f"{count:,} x 100", count, ours, [rival])


def _regression(name, count):
    generator = np.random.default_rng(1)
    columns = generator.normal(size=(200, 4))
    link = generator.normal(0, 0.4, (count, 4)) @ columns.T + generator.uniform(0, 1, (count, 1))
    parameter, y, fitter, target = {
        "bernoulli": ("p", generator.random(link.shape) < special.expit(link), sm.Logit, 100),
        "poisson": ("rate", generator.poisson(np.exp(link)), sm.Poisson, 100),
        "negative_binomial": (
            "mu",
            generator.negative_binomial(3, 3 / (3 + 3 * np.exp(link))),
            sm.NegativeBinomial,
            200,
        ),
    }[name]
    y, design = y.astype(float), sm.add_constant(columns)

    def theirs(row):
        fit = fitter(row, design).fit(disp=0)
        return np.r_[fit.params, fit.bse]

    options = {
        "data": dict(zip("abcd", columns.T, strict=True)),
        "formulas": {parameter: "~ a + b + c + d"},
    }
    rival = Peer(
        "statsmodels",
        partial(peers.loop, theirs, [f"{parameter}.Intercept", f"{parameter}.a"], y),
        target,
    )
    return Row(
        f"{name}, 5 coefficients",
        "array",
        f"{count:,} x 200",
        count,
        partial(mle.fit_many, name, y, **options),
        [rival],
    )


def _trend(count):
    x, year = draw("gev", count, 200), np.arange(1820, 2020)
    trended = x + np.random.default_rng(0).normal(0, 0.02, (count, 1)) * (year - 1900)
    ours = partial(mle.fit_many, mle.GEV, trended, data={"year": year}, formulas={"loc": "~ year"})
    plain = Peer(
        "our plain GEV",
        partial(peers.vectorised, lambda x: mle.fit_many(mle.GEV, x) and {}, x),
        0.5,
    )
    call = "fgev(v, nsloc = (1:200 - 100) / 100, std.err = FALSE)$estimate[3:4]"
    evd = Peer("evd", partial(peers.in_r, call, ("scale", "shape"), trended))
    return Row("gev, trend", "array", f"{count:,} x 200", count, ours, [plain, evd])


def _users(model, name, count, target):
    x = draw(name, count, 200)
    lbfgs = partial(
        peers.vmapped_lbfgs, model.log_density, model.constraints, lambda _: jnp.ones(2), x
    )
    built_in = partial(peers.vectorised, lambda x: mle.fit_many(name, x).params, x)
    rivals = [
        Peer("vmap of optax.lbfgs", lbfgs, target),
        Peer("our built-in family", built_in, 0.1),
    ]
    return Row(
        f"{name}, user-written",
        "array",
        f"{count:,} x 200",
        count,
        partial(mle.fit_many, model, x),
        rivals,
    )


def _optimizer(name, optimizer, count):
    row = plain_row("weibull", count, 200, ("vmap of optax.lbfgs", LBFGS_WEIBULL, None))
    return row._replace(
        job=f"weibull, {name}", ours=partial(row.ours, optimizer=optimizer), peers=row.peers[1:]
    )


def _dirty(count):
    """5% of the datasets are constant, empty, single-valued or invalid."""
    dirty = (clean := draw("weibull", count, 200)).copy()
    dirty[::80], dirty[1::80], dirty[2::80, 1:], dirty[3::80, 0] = 1.5, np.nan, np.nan, -1
    rival = Peer(
        "the same, all clean",
        partial(peers.vectorised, lambda x: mle.fit_many("weibull", x).params, clean),
        0.5,
    )
    return Row(
        "weibull, 5% bad",
        "array",
        f"{count:,} x 200",
        count,
        partial(mle.fit_many, "weibull", dirty),
        [rival],
    )


def features(count):
    for name in ("bernoulli", "poisson", "negative_binomial"):
        yield partial(_regression, name, count)
    yield partial(_trend, count)
    yield partial(_users, users_weibull, "weibull", count // 2, 4)
    yield partial(_users, users_gamma, "gamma", count // 2, 8)
    yield partial(_users, users_negative_binomial, "negative_binomial", count // 10, 8)
    for name, optimizer in (
        ("lbfgs", optax.lbfgs()),
        ("adam", optax.adam(0.05)),
        ("sgd", optax.sgd(0.5)),
    ):
        yield partial(_optimizer, name, optimizer, count // 4)
    yield partial(_dirty, count)


def _minos(x):
    def loss(shape, scale):
        z = shape * (logs - np.log(scale))
        return np.exp(z).sum() - z.sum() - len(x) * np.log(shape)

    logs = np.log(x)
    search = iminuit.Minuit(loss, 1.2825 / logs.std(), x.mean())
    search.errordef, search.limits = 0.5, (1e-9, None)
    errors = search.migrad().minos(cl=0.95).merrors
    return [search.values[name] + errors[name].upper for name in BOTH]


def _inference(kind, count):
    x = draw("weibull", count, 200)
    fits = mle.fit_many(mle.Weibull, x) if count > 1 else mle.fit(mle.Weibull, x[0])
    refit = partial(peers.vectorised, lambda x: mle.fit_many(mle.Weibull, x) and {}, x)

    def upper_ends():
        return {
            name: (ends[1], fits.stderr[name]) for name, ends in fits.confint(method=kind).items()
        }

    def bootstrap():
        copies = stats.weibull_min.rvs(fits.params["shape"], 0, fits.params["scale"], (999, 200))
        return 999 * SCIPY_WEIBULL(copies)[0], {}

    def goodness(x):
        return [
            stats.goodness_of_fit(
                stats.weibull_min, x, known_params={"loc": 0}, n_mc_samples=999
            ).statistic
        ]

    ours, rivals = upper_ends, [Peer("our fit itself", refit, None)]
    if kind == "profile":
        rivals = [
            Peer("our fit itself", refit, 1 / 30),
            Peer("iminuit's minos", partial(peers.loop, _minos, BOTH, x), 100),
        ]
    elif kind == "bootstrap":
        rivals = [Peer("scipy, 999 refits", bootstrap, 300)]
    elif kind == "goodness of fit":
        ours = lambda: {"statistic": (fits.goodness_of_fit().statistic, 0.1)}  # noqa: E731
        rivals = [Peer("scipy", partial(peers.loop, goodness, ["statistic"], x), 100)]
    elif kind == "sandwich":
        ours = partial(mle.fit_many, mle.Weibull, x, cov="sandwich")
    elif kind == "quantile profile":
        ours = lambda: fits.quantile(0.1).confint(method="profile") and {}  # noqa: E731
    elif kind != "wald":
        small = mle.fit_many(mle.Exponential, x)
        ours = lambda: getattr(mle, kind)(small, fits) and {}  # noqa: E731
    return Row(f"weibull, {kind}", "array", f"{count:,} x 200", count, ours, rivals)


def inference(count):
    for kind in ("wald", "sandwich", "profile", "quantile profile", "lr_test", "score_test"):
        yield partial(_inference, kind, count // 2)
    for kind in ("bootstrap", "goodness of fit"):
        yield partial(_inference, kind, 1)


GROUPS = {group.__name__: group for group in (shapes, families, interfaces, features, inference)}
