"""Talks to the API server that `control-plane/with.sh` has started."""
import json
import os
import ssl
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from scenarios import Json

FOLDER = Path(os.environ["SCHEDBENCH_CLUSTER_DIR"])
KUBECONFIG = json.loads((FOLDER / "kubeconfig").read_text())
CLUSTER = KUBECONFIG["clusters"][0]["cluster"]
OPENER = urllib.request.build_opener(
    urllib.request.ProxyHandler({}),
    urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=CLUSTER["certificate-authority"])),
)
PODS = "/api/v1/namespaces/default/pods"
NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
GONE_OR_REPLACED = (404, 409)


def request(method: str, path: str, body: Json, content_type: str) -> urllib.request.Request:
    headers = {"Authorization": f"Bearer {KUBECONFIG['users'][0]['user']['token']}", "Content-Type": content_type}
    data = None if body is None else json.dumps(body).encode()
    return urllib.request.Request(CLUSTER["server"] + path, data, headers, method=method)


def send(method: str, path: str, body: Json, content_type: str = "application/json") -> None:
    """Sends a request. It is no error if a controller has removed the object meanwhile."""
    try:
        OPENER.open(request(method, path, body, content_type)).close()
    except urllib.error.HTTPError as error:
        if error.code not in GONE_OR_REPLACED:
            raise RuntimeError(f"{method} {path}: {error.read().decode()}") from error


def patch(path: str, body: Json) -> None:
    send("PATCH", path, body, "application/strategic-merge-patch+json")


def watch(path: str) -> Iterator[Json]:
    with OPENER.open(request("GET", f"{path}?watch=true&resourceVersion=0", None, "application/json")) as response:
        for line in response:
            yield json.loads(line)


def kubectl(*arguments: str, manifests: Json = None, may_fail: bool = False) -> bool:
    """Runs kubectl with `manifests` as its input, and returns whether it succeeded."""
    program = Path(os.environ["SCHEDBENCH_BIN_DIR"]) / "kubectl"
    access = ["--kubeconfig", str(FOLDER / "kubeconfig"), "--cache-dir", str(FOLDER / "cache")]
    finished = subprocess.run(
        [program, *access, *arguments], input=json.dumps(manifests), capture_output=True, text=True, check=False
    )
    if finished.returncode != 0 and not may_fail:
        raise RuntimeError(finished.stderr)
    return finished.returncode == 0
