"""Timing and memory helpers shared by the benchmarks."""

import os
import platform
import time
import tracemalloc
from importlib.metadata import version


def best_seconds(calls, rounds=5, repeat=1):
    """The best time of each call. Calls take turns, so a busy moment hurts all alike."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(repeat):
                call()
            best[name] = min(best[name], (time.perf_counter() - start) / repeat)
    return best


def peak_bytes(call):
    """The most memory that Python and NumPy held at once during a call, on any thread."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def machine(*packages):
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", *packages))
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), "
        f"Python {platform.python_version()}, {versions}"
    )


def one_thread_each():
    """For worker processes started after this: they already fill the cores."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
