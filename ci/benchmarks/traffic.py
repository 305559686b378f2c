"""What the proxy and the bulk loader cost."""

import http.client
import json
import resource
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rig import Row, Way, call, fetch, free_port, in_turns, live, peak_mebibytes, running, scenario, step_times, timed, tool, until

SMALL = "/api/v1/namespaces/default"
CSVS = "/apis/operators.coreos.com/v1alpha1/clusterserviceversions"


def csvs(count: int, namespaces: int) -> dict[str, Any]:
    return {"populate": {"csvs": {"count": count, "namespaces": namespaces, "size": "40kB"}}}


def getter(way: Way, path: str) -> Callable[[], float]:
    connection = way.connect()
    return lambda: timed(lambda: fetch(connection, path, way.headers))


def latency(folder: Path) -> Iterator[Row]:
    port = free_port()

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with live(folder, []) as run:
        with running(tool("kubectl"), "proxy", f"--kubeconfig={run.direct.kubeconfig}", f"--port={port}"):
            until("kubectl proxy", listens)
            plain = http.client.HTTPConnection("127.0.0.1", port)
            measures = [getter(run.direct, SMALL), lambda: timed(lambda: fetch(plain, SMALL, {})), getter(run.proxied, SMALL)]
            direct, theirs, ours = (1000 * seconds for seconds in in_turns(3000, *measures))
    work = f"Latency added to a GET of {direct:.2f} ms, beside `kubectl proxy`"
    yield Row(work, "ms", theirs - direct, ours - direct, "at most 1; aim at 0.5")


def large_list(folder: Path) -> Iterator[Row]:
    with live(folder, [csvs(2000, 100)]) as run:
        size, loaded = fetch(run.direct.connect(), CSVS, {}), peak_mebibytes(run.pid)
        direct, ours = in_turns(7, getter(run.direct, CSVS), getter(run.proxied, CSVS))
        listed = peak_mebibytes(run.pid)
    yield Row(f"A LIST of {size / 1e6:.0f} MB through the proxy", "s", direct, ours, "at most 1.1")
    yield Row("The harness's peak memory, before and after those LISTs", "MiB", loaded, listed, "constant; under 150 MiB")


def load(folder: Path) -> Iterator[Row]:
    kubectl = [tool("kubectl"), f"--cache-dir={folder / 'cache'}"]
    # kubectl is given the very objects that `populate` makes, on a cluster that has their CRD and namespaces.
    with live(folder, [csvs(500, 25)]) as run:
        for name, kinds in [("csvs", "clusterserviceversions"), ("ground", "customresourcedefinitions,namespaces")]:
            items = json.loads(call(*kubectl, f"--kubeconfig={run.direct.kubeconfig}", "get", kinds, "-A", "-o=json"))["items"]
            for item in items:
                item["metadata"] = {key: item["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
            (folder / f"{name}.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    def second_step(step: dict[str, Any]) -> float:
        call(*scenario(folder, [{"apply": "ground.json"}, step]))
        began, ended = step_times(folder / "out/bench")[1]
        return ended - began

    theirs, ours = in_turns(3, lambda: second_step({"run": "kubectl create -f csvs.json"}), lambda: second_step(csvs(500, 25)))
    yield Row("Loading 500 CSVs, beside `kubectl create -f`", "s", theirs, ours, "at most 0.59")


def flood(way: Way, count: int) -> None:
    """Sends `count` requests down one connection, without waiting for each reply."""
    batch, peer = 100, way.connect().sock
    head = f"HTTP/1.1\r\nHost: {way.address}\r\nAuthorization: {way.headers['Authorization']}\r\n\r\n"
    requests = "".join(f"GET {SMALL}/configmaps/map-{index} {head}" for index in range(batch)).encode()
    for _ in range(count // batch):
        peer.sendall(requests)
        replies = b""
        while replies.count(b"HTTP/1.1 429") < batch:
            replies += (chunk := peer.recv(1 << 20))
            if not chunk:
                raise RuntimeError("the proxy hung up")


def crowded(folder: Path, requests: int, watches: int) -> tuple[float, float]:
    """The seconds, and the harness's peak memory, for a run with that many, its check and its reports included."""
    refusing = {"inject": {"match": {"verb": "get"}, "status": 429}}
    counted = {"since": "began", "expect": {"all": {"requests": {"min": requests + watches}}}}
    peaks: list[float] = []

    def follow(pid: int) -> None:
        try:
            while True:
                peaks.append(peak_mebibytes(pid))
                time.sleep(0.01)
        except (OSError, IndexError):
            return

    with live(folder, [refusing], [counted]) as run:
        threading.Thread(target=follow, args=[run.pid]).start()
        began, watchers = time.monotonic(), [run.proxied.connect() for _ in range(watches)]
        for watcher in watchers:
            watcher.request("GET", f"{SMALL}/secrets?watch=true", headers=run.proxied.headers)
        replies = [watcher.getresponse() for watcher in watchers]
        if any(reply.status != 200 for reply in replies):
            raise RuntimeError("a watch was refused")
        flood(run.proxied, requests)
    return time.monotonic() - began, max(peaks)


def memory(folder: Path) -> Iterator[Row]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    (few_seconds, few), (many_seconds, many) = crowded(folder, 100_000, 100), crowded(folder, 1_000_000, 1000)
    work = "1,000,000 requests and 1,000 open watches, beside a tenth of each"
    yield Row(f"{work}: time", "s", few_seconds, many_seconds, "about 10")
    yield Row(f"{work}: peak memory", "MiB", few, many, "at most 10; under 200 MiB")
