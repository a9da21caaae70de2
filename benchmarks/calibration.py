"""How often 95% intervals cover the truth, and how often tests reject a true null.

    python benchmarks/calibration.py [DATASETS]

Each bootstrap and simulated p-value uses 199 replicates.
"""

import sys
import warnings

import numpy as np
from scipy import stats
from timing import print_header, print_row

import jaxmle as mle

REPS = 199


def coverage(title, ends, truth):
    cells = []
    for low, high in ends:
        known = ~np.isnan(low + high)
        below, above = (np.mean(side[known]) for side in (high < truth, low > truth))
        lost = f", {np.sum(~known)} NaN" if not known.all() else ""
        cells.append(f"{1 - below - above:.1%} ({below:.1%}, {above:.1%}{lost})")
    print_row(title, *cells)


def each_method(result):
    return [result.confint(method=each, reps=REPS) for each in ("wald", "profile", "bootstrap")]


def intervals(count, generator):
    print_header("quantity, n = 50", "Wald", "profile", "bootstrap")
    found = each_method(mle.fit_many(mle.Gamma, generator.gamma(2, 1 / 3, (count, 50))))
    for name, truth in (("shape", 2), ("rate", 3)):
        coverage(f"gamma {name}", [each[name] for each in found], truth)
    gev = stats.genextreme(-0.1, 30, 5)
    fits = mle.fit_many(mle.GEV, gev.rvs((count, 50), generator))
    coverage("GEV 0.99 quantile, shape 0.1", each_method(fits.quantile(0.99)), gev.ppf(0.99))
    life, limit = generator.weibull(1.5, (count, 50)), generator.uniform(0, 2.5, (count, 50))
    fits = mle.fit_many(mle.Weibull, mle.censored(np.minimum(life, limit), life < limit))
    title = f"Weibull 0.1 quantile, {np.mean(life > limit):.0%} censored"
    coverage(title, each_method(fits.quantile(0.1)), stats.weibull_min.ppf(0.1, 1.5))


def pvalues(count, generator):
    def show(title, result):
        values = result.pvalue[~np.isnan(result.pvalue)]
        print_row(
            title,
            *(f"{np.mean(values <= level):.1%}" for level in (0.01, 0.05, 0.5)),
            count - len(values),
        )

    print_header("test, n = 50", "p <= 0.01", "p <= 0.05", "p <= 0.5", "NaN")
    x, y = generator.exponential(size=(count, 50)), generator.poisson(3, (count, 50))
    options = {"data": {"z": generator.normal(size=50)}, "formulas": {"rate": "~ z"}}
    pairs = {
        "Weibull shape 1": (mle.fit_many(mle.Exponential, x), mle.fit_many(mle.Weibull, x)),
        "Poisson slope 0": (mle.fit_many(mle.Poisson, y), mle.fit_many(mle.Poisson, y, **options)),
    }
    for title, pair in pairs.items():
        for test in (mle.lr_test, mle.wald_test, mle.score_test):
            show(f"{title}, `{test.__name__}`", test(*pair))
    show(
        "Weibull shape 1, bootstrap `lr_test`",
        mle.lr_test(*pairs["Weibull shape 1"], "bootstrap", reps=REPS),
    )
    for statistic in ("ad", "ks", "cvm"):
        show(
            f"Weibull fit, {statistic}",
            pairs["Weibull shape 1"][1].goodness_of_fit(statistic, reps=REPS),
        )
    show("Poisson fit, ad", pairs["Poisson slope 0"][0].goodness_of_fit(reps=REPS))


if __name__ == "__main__":
    warnings.simplefilter("ignore", mle.FitWarning)
    for table in (intervals, pvalues):
        table(int(sys.argv[1]) if sys.argv[1:] else 10_000, np.random.default_rng(0))
        print()
