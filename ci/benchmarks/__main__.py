"""Runs the benchmarks that are named, and prints their figures as a Markdown table."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import clusters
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
    "sigkill": clusters.sigkill,
    "probe": whole.probe,
    "kind": clusters.kind,
}


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"no benchmark {unknown[0]}; there are: {' '.join(BENCHMARKS)}")
    print("| Work | Baseline | kubefault | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for name in names or [name for name in BENCHMARKS if name != "kind"]:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            for row in BENCHMARKS[name](Path(folder)):
                print(row, flush=True)


main(sys.argv[1:])
