"""Whether simulated nodes keep up with the real scheduler and controllers."""

import json
import statistics
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from rig import Row, call, scenario, step_times

PODS = 1000
NODES = 10
ROUNDS = 3


def last_binding(run: Path) -> float:
    """When the apiserver had bound the last Pod, in seconds since 1970."""
    with (run / "audit.log").open() as lines:
        events = [json.loads(line) for line in lines if '"subresource":"binding"' in line]
    bound = [event["stageTimestamp"] for event in events if event.get("responseStatus", {}).get("code") == 201]
    if len(bound) != PODS:
        raise RuntimeError(f"{len(bound)} Pods were bound, not {PODS}")
    return datetime.fromisoformat(max(bound)).timestamp()


def roll_out(folder: Path) -> tuple[float, float]:
    """From applying a Deployment until its Pods are bound, and until its own status says that all are ready."""
    identity = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "many"}}
    template = {"metadata": {"labels": {"app": "many"}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"replicas": PODS, "selector": {"matchLabels": {"app": "many"}}, "template": template}
    ready = {"wait": {"object": identity | {"status": {"readyReplicas": PODS}}}, "within": "10m"}
    call(*scenario(folder, [{"apply": identity | {"spec": spec}}, ready], cluster={"nodes": NODES}))
    run = folder / "out/bench"
    (began, _), (_, ended), _ = step_times(run)
    return last_binding(run) - began, ended - began


def nodes(folder: Path) -> Iterator[Row]:
    bound, ready = (statistics.median(column) for column in zip(*(roll_out(folder) for _ in range(ROUNDS))))
    yield Row(f"{PODS:,} simulated Pods ready, against the time to bind them", "s", bound, ready, "at most 1.5")
