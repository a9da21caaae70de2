"""Time every family, feature, interface and shape beside its peers, and compare the answers.

    python benchmarks/speed.py [--quick] [--output FOLDER] [GROUP ...]

It prints a table, and writes speed.json and speed.png. The peers in R need
`micromamba create -n r -c conda-forge r-base=4.4 r-rfast r-evd`, with Rscript on the PATH or
named in the variable RSCRIPT.
"""

import argparse
import itertools
import json
import time
import warnings
from pathlib import Path

import numpy as np
from jobs import GROUPS
from matplotlib.figure import Figure
from timing import best_time, describe_machine, peak_memory, print_header, print_row

import jaxmle as mle

OUR_COLUMNS = ("job", "interface", "shape", "cold, s", "warm, µs", "peak, MB")
PEER_COLUMNS = ("peer", "peer, µs", "speed-up", "target", "agree")


def measure(row):
    """A record for each peer."""

    def ours():
        found = row.ours()
        if not isinstance(found, mle.Fit):
            return found
        status = np.asarray(found.status)
        # Only converged fits are compared. A vector's axes follow the batch's.
        return {
            name: (value, np.where(status == "converged", found.stderr[name].T, np.nan).T)
            for name, value in found.params.items()
        }

    began = time.perf_counter()
    ours()
    cold, memory = time.perf_counter() - began, peak_memory(ours)
    before, found = best_time(ours, 0.4, 2)
    for peer in row.peers:
        if (measured := peer.measure()) is None:
            print(f"{peer.name} is not installed, so it is left out for {row.job}.")
            continue
        # Both sides of the peer's turn, since a shared machine's speed drifts.
        after = best_time(ours, 0.2, 1)[0]
        seconds, before = min(before, after) / row.count, after
        yield {
            **dict(zip(("job", "interface", "shape"), row, strict=False)),
            "cold_seconds": cold,
            "warm_microseconds": 1e6 * seconds,
            "peak_megabytes": memory,
            "peer": peer.name,
            "peer_microseconds": 1e6 * measured[0],
            "speed_up": measured[0] / seconds,
            "target": peer.target,
            "agreement": agreement(found, measured[1]),
        }


def agreement(ours, theirs):
    """The share of converged fits on which the peer is within 0.01 standard errors."""
    gaps = []
    for name, values in theirs.items():
        value, error = (np.atleast_1d(each)[: len(values)] for each in ours[name])
        gap = np.abs(value - np.nan_to_num(values, nan=np.inf)) / error
        gaps.append(gap.reshape(len(gap), -1).max(axis=1))
    gap = np.max(gaps, axis=0) if gaps else np.empty(0)
    return float(np.mean(gap[~np.isnan(gap)] < 0.01)) if (~np.isnan(gap)).any() else None


def print_record(record):
    target, agree = record["target"], record["agreement"]
    print_row(
        *(record[key] for key in ("job", "interface", "shape")),
        f"{record['cold_seconds']:.1f}",
        rounded(record["warm_microseconds"]),
        f"{record['peak_megabytes']:.0f}",
        record["peer"],
        rounded(record["peer_microseconds"]),
        f"{rounded(record['speed_up'])}x",
        ""
        if target is None
        else f"{rounded(target)}x" + " **missed**" * bool(record["speed_up"] < target),
        "" if agree is None else f"{agree:.0%}",
    )


def rounded(value):
    return f"{float(f'{value:.3g}'):,.10g}"


def draw_chart(records, path):
    """For each batched job on an array, the speed-up over the fastest library that iterates."""
    fastest = {}
    for record in records:
        batched = record["interface"] == "array" and record["shape"].endswith("0 x 200")
        outside = not record["peer"].startswith(("our", "the same", "numba"))
        if batched and outside and (record["target"] or 0) >= 2 and "plain" not in record["job"]:
            known = fastest.setdefault(record["job"], record)
            fastest[record["job"]] = min(known, record, key=lambda each: each["speed_up"])
    ranked = sorted(fastest.values(), key=lambda each: each["speed_up"])
    figure = Figure((8, 1.2 + 0.21 * len(ranked)), layout="constrained")
    ax, ratios = figure.add_subplot(), [each["speed_up"] for each in ranked]
    bars = ax.barh(
        [each["job"] for each in ranked], np.subtract(ratios, 1), left=1, color="#4477aa"
    )
    ax.bar_label(
        bars, [f" {rounded(each['speed_up'])}x {each['peer']}" for each in ranked], fontsize=8
    )
    ax.set(
        xscale="log",
        xlim=(min([1, *ratios]) * 0.9, 12 * max(ratios, default=1)),
        ylim=(-0.7, len(ranked) - 0.3),
    )
    ax.set(xlabel="speed-up over the fastest library timed, for datasets of 200")
    ax.tick_params(axis="y", labelsize=8)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument(
        "--quick", action="store_true", help="a tenth of the data, and every fifth row"
    )
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"))
    options, records = parser.parse_args(), []
    print(describe_machine())
    for name in options.groups or GROUPS:
        print(f"\n## {name.capitalize()}\n")
        print_header(*OUR_COLUMNS, *PEER_COLUMNS)
        makers = GROUPS[name](2000 if options.quick else 20_000)
        for make in itertools.islice(makers, 0, None, 5 if options.quick else 1):
            for record in measure(make()):
                records.append(record)
                print_record(record)
    options.output.mkdir(parents=True, exist_ok=True)
    report = {"machine": describe_machine(), "rows": records}
    (options.output / "speed.json").write_text(json.dumps(report, indent=1))
    draw_chart(records, options.output / "speed.png")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mle.FitWarning)
    main()
