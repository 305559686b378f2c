"""How long clusters take to come, and to go."""

import http.client
import os
import shutil
import ssl
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from rig import Row, call, fetch, free_port, in_turns, running, scenario, step_times, timed, tool, until

ROUNDS = 5


def bare_boot(folder: Path) -> float:
    """etcd in the clear and an apiserver with a static token, from the first spawn until /readyz."""
    etcd, apiserver = tool("etcd"), tool("kube-apiserver")
    shutil.rmtree(home := folder / "bare", ignore_errors=True)
    home.mkdir()
    (home / "tokens").write_text("token,admin,admin,system:masters\n")
    call("openssl", "genrsa", "-out", home / "key", "2048")
    client, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE

    def answers(connection: http.client.HTTPConnection, path: str) -> bool:
        try:
            return fetch(connection, path, {"Authorization": "Bearer token"}) > 0
        except (OSError, RuntimeError):
            return False
        finally:
            connection.close()

    etcd_flags = f"""--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --heartbeat-interval=10 --election-timeout=50 --unsafe-no-fsync"""
    apiserver_flags = f"""--etcd-servers={client} --secure-port={port} --cert-dir=. --bind-address=127.0.0.1
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --authorization-mode=RBAC --token-auth-file=tokens
        --service-account-issuer=https://bare --service-account-key-file=key --service-account-signing-key-file=key"""
    began = time.monotonic()
    with running(etcd, *etcd_flags.split(), cwd=home):
        until("etcd", lambda: answers(http.client.HTTPConnection(client.removeprefix("http://")), "/health"))
        with running(apiserver, *apiserver_flags.split(), cwd=home):
            until("the apiserver", lambda: answers(http.client.HTTPSConnection("127.0.0.1", port, context=tls), "/readyz"), 0.02)
            return time.monotonic() - began


def first_step(folder: Path, **cluster: object) -> float:
    """From the start of kubefault to that of its first step."""
    command, began = scenario(folder, [], cluster=cluster), time.time()
    call(*command)
    return step_times(folder / "out/bench")[0][0] - began


def boot(folder: Path) -> Iterator[Row]:
    call("kubefault", "tools", "fetch")
    bare, alone, managed = in_turns(
        ROUNDS, lambda: bare_boot(folder), lambda: first_step(folder, controllerManager=False), lambda: first_step(folder)
    )
    yield Row("First local cluster ready", "s", bare, alone, "at most 1.15")
    yield Row("The same, with the controller-manager at work", "s", bare, managed, "at most 1.5")


def warm(folder: Path) -> Iterator[Row]:
    call(*scenario(folder, [{"sleep": "6s"}], cluster={}), "--parallel=1", f"--repeat={ROUNDS + 1}")
    runs = sorted(step_times(run) for run in (folder / "out/bench").iterdir())
    wait = statistics.median(later[0][0] - earlier[-1][1] for earlier, later in zip(runs, runs[1:]))
    [bare] = in_turns(3, lambda: bare_boot(folder))
    yield Row("The wait for each later cluster, after a scenario of 6 s", "s", bare, wait, "at most 0.15")


def sigkill(folder: Path) -> Iterator[Row]:
    mark = f"BENCH_MARK={folder}"

    def survivors() -> bool:
        for entry in Path("/proc").glob("[0-9]*/environ"):
            try:
                if mark.encode() in entry.read_bytes():
                    return True
            except OSError:
                continue
        return False

    def after(delay: float) -> float:
        parent = {"command": ["sh", "-c", "setsid sleep 600 & sleep 600 & wait"]}
        command = scenario(folder, [{"start": "parent"}, {"sleep": "10m"}], cluster={}, operators={"parent": parent})
        with running("env", mark, f"TMPDIR={folder}", *command):
            time.sleep(delay)
        return timed(lambda: until("the processes to go", lambda: not survivors(), 0.002))

    slowest = max(after(tenths / 10) for tenths in (0.1, 0.5, 1, 3, 10, 20, 25, 30, 35, 60))
    yield Row("No process left after SIGKILL, the slowest of ten moments", "s", None, slowest, "at most 2 s")


def kind(folder: Path) -> Iterator[Row]:
    program, name = tool("kind"), f"bench-{os.getpid()}"
    version = call(tool("kubeadm"), "version", "--output=short").strip()
    image = f"{os.environ.get('KUBEFAULT_KIND_IMAGE', 'kindest/node')}:{version}"
    own = [f"--name={name}", f"--kubeconfig={folder / 'kubeconfig'}"]

    def plain() -> float:
        try:
            return timed(lambda: call(program, "create", "cluster", "--wait=5m", f"--image={image}", *own))
        finally:
            call(program, "delete", "cluster", *own)

    theirs, ours = in_turns(3, plain, lambda: first_step(folder, provider="kind"))
    yield Row("A kind cluster ready", "s", theirs, ours, "at most 1.15")
