"""Keeps the length of each Greeting in its status. It has a bug: it writes even when nothing has changed."""

from typing import Any

import kopf


@kopf.timer("greetings", interval=0.5)
def measure(spec: kopf.Spec, status: kopf.Status, patch: kopf.Patch, **_: Any) -> None:
    length = len(spec["text"])
    patch.status["length"] = length
