"""What it costs to run a program as a Pod."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from rig import Row, call, scenario

ROUNDS = 15


def sandbox(folder: Path) -> Iterator[Row]:
    """From the beginning of a `start` to the program's first line. Each start makes a new listener, sandbox and Pod."""
    program = ["sh", "-c", "echo up; kubectl get namespace default; exec sleep 86400"]
    operators = {f"{kind}-{turn}": {"command": program, "pod": kind == "pod"} for turn in range(ROUNDS) for kind in ("plain", "pod")}
    steps = [
        step
        for name in operators
        for step in ({"name": name, "start": name}, {"wait": {"log": {"operator": name, "matches": "Active"}}}, {"kill": name})
    ]
    call(*scenario(folder, steps, operators=operators))
    with (folder / "out/bench/history.jsonl").open() as lines:
        events = [json.loads(line) for line in lines]
    if not any(event.get("standIn") == "localPods" for event in events):
        raise RuntimeError("this machine forbids sandboxes; see `kubefault doctor`")
    began = {event["stepBegan"].get("name"): event["stepBegan"]["began"] for event in events if "stepBegan" in event}
    first_lines = [event["log"] for event in events if "log" in event and event["log"]["text"] == "up"]
    took = {line["replica"]["name"]: (line["at"] - began[line["replica"]["name"]]) / 1e6 for line in first_lines}

    def median(kind: str) -> float:
        return statistics.median(took[f"{kind}-{turn}"] for turn in range(ROUNDS))

    yield Row("Starting a replica as a Pod, beside a plain command", "s", median("plain"), median("pod"), "at most 0.1 s more")
