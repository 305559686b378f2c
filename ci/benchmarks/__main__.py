"""Runs the benchmarks that are named, and prints their figures as a Markdown table."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import clusters
import nodes
import sandbox
import traffic
import whole
from rig import Row

BENCHMARKS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "boot": clusters.boot,
    "warm": clusters.warm,
    "latency": traffic.latency,
    "list": traffic.large_list,
    "load": traffic.load,
    "bugs": whole.bugs,
    "memory": traffic.memory,
    "sandbox": sandbox.sandbox,
    "nodes": nodes.nodes,
    "sigkill": clusters.sigkill,
    "probe": whole.probe,
    "kind": clusters.kind,
}


def measure(name: str) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        return list(BENCHMARKS[name](Path(folder)))


def compare(name: str, before: str) -> Iterator[Row]:
    """Each figure beside that of the binaries in the folder `before`. The order evens out a drift in the machine's speed."""

    def measure_before() -> list[Row]:
        with mock.patch.dict(os.environ, PATH=f"{Path(before).resolve()}:{os.environ['PATH']}"):
            return measure(name)

    for old, new, new_again, old_again in zip(measure_before(), measure(name), measure(name), measure_before()):
        means = statistics.mean([old.ours, old_again.ours]), statistics.mean([new.ours, new_again.ours])
        yield Row(new.work, new.unit, *means, "at most 1.1")


def main(arguments: list[str]) -> None:
    before, names = (arguments[1], arguments[2:]) if arguments[:1] == ["--before"] else (None, arguments)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"no benchmark {unknown[0]}; there are: {' '.join(BENCHMARKS)}")
    if before and not (Path(before) / "kubefault").is_file():
        sys.exit(f"{before} holds no kubefault")
    print("| Work | Baseline | kubefault | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for name in names or [name for name in BENCHMARKS if name != "kind"]:
        for row in compare(name, before) if before else measure(name):
            print(row, flush=True)


main(sys.argv[1:])
