"""Whole commands, as users run them."""

import json
from collections.abc import Iterator
from pathlib import Path

from rig import REPOSITORY, Row, call, timed

BUGS = ["bootstrap-lease", "lease-write-rate", "noop-rolebindings", "large-csv-list", "quota-partial-discovery"]


def bugs(folder: Path) -> Iterator[Row]:
    files = [REPOSITORY / f"suites/scenarios/openshift/{bug}.yaml" for bug in BUGS]
    together = timed(lambda: call("kubefault", "verify", *files, "--out", folder))
    verified = json.loads((folder / "result.json").read_text())["scenarios"]
    runs = [Path(run["artifacts"]) for one in verified for run in one["before"] + one["after"]]

    def alone(run: Path) -> float:
        with (run / "history.jsonl").open() as history:
            header = json.loads(history.readline())["header"]
        settings = [f"--set={name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in header["vars"].items()]
        return timed(lambda: call("kubefault", "run", header["file"], *settings, "--out", folder / "alone", codes=(0, 1)))

    yield Row("The five bugs on both sides, beside the slowest of those runs alone", "s", max(map(alone, runs)), together, "at most 2")


def probe(folder: Path) -> Iterator[Row]:
    command = "kubefault probe --apply garden-crd.yaml --workload garden.yaml".split()
    gardener = ["test-operator", "gardener", "--lease=15s/10s/2s"]
    seconds = timed(lambda: call(*command, "--out", folder, "--", *gardener, cwd=REPOSITORY / "suites/probe"))
    trials = [trial for trial in json.loads((folder / "result.json").read_text())["trials"] if trial["status"] == "passed"]
    yield Row(f"A full probe of an operator that makes 10 writes ({len(trials)} trials)", "s", None, seconds, "under 300 s")
