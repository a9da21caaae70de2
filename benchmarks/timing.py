"""What the benchmarks share: a stopwatch, a machine description and Markdown tables."""

import os
import platform
import time

import jax


def best_time(function, seconds=1.0, least=3):
    """The least wall time of repeated warm calls, and the result."""
    result, times = function(), []
    while len(times) < least or sum(times) < seconds:
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def print_machine():
    device = jax.devices()[0].device_kind
    print(
        f"{os.cpu_count()} cores ({platform.machine()}), device {device}, "
        f"Python {platform.python_version()}, jax {jax.__version__}\n"
    )


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
