"""A Weibull life for each part, with survivors and late entry, and a lower bound on its B10."""

import numpy as np
import pandas as pd

import jaxmle as mle


def simulate_field_data(generator):
    sizes = {"bearing": 20_000, "pump": 400, "seal": 60, "valve": 3}
    scales = {"bearing": 9000, "pump": 4000, "seal": 2500, "valve": 400_000}
    part = pd.Series(list(sizes)).repeat(list(sizes.values()))
    life = part.map(scales) * generator.weibull(1.8, len(part))
    entry = generator.uniform(0, 500, len(part))
    end = entry + generator.uniform(500, 4000, len(part))
    table = {"part": part, "entry": entry, "hours": np.minimum(life, end), "failed": life < end}
    return pd.DataFrame(table).query("hours > entry")


def main():
    data = simulate_field_data(np.random.default_rng(0))
    lives = mle.censored("hours", event="failed")
    fits = mle.fit_many(mle.Weibull, lives, data=data, by="part", truncation=("entry", None))
    print(fits, fits.quantile(0.1).confint(0.9, "profile", side="lower"), sep="\n\n")
    return fits


if __name__ == "__main__":
    main()
