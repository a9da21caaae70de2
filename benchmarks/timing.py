"""What the benchmarks share: a stopwatch, a machine description and Markdown tables."""

import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor, wait

import jax
import psutil


def best_time(function, seconds=1.0, least=3):
    """The least wall time of repeated warm calls, and the result."""
    result, times = function(), []
    while len(times) < least or sum(times) < seconds:
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def peak_memory(function):
    """The most megabytes that the process held during a call, beyond what it held before."""
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(function)
        while wait([call], 0.002).not_done:
            peak = max(peak, process.memory_info().rss)
        call.result()
    return (max(peak, process.memory_info().rss) - before) / 1e6


def describe_machine():
    device = jax.devices()[0].device_kind
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), device {device}, "
        f"Python {platform.python_version()}, jax {jax.__version__}"
    )


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
