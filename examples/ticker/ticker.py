#!/usr/bin/env python3
"""A very small gang scheduler, which shows how to describe one that is no kube-scheduler.

On a timer, it lists the cluster and binds each crew of pods for which there are enough free GPUs.
It looks at nothing but GPUs and node selectors, and says nothing about the pods that it leaves.
"""
import argparse
import base64
import json
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, Optional

Object = dict[str, Any]

GPU = "nvidia.com/gpu"
CREW_LABEL = "ticker.example.com/crew"


class Api:
    """A client for the first cluster of a kubeconfig that is written as JSON and has a token."""

    def __init__(self, kubeconfig: str) -> None:
        with open(kubeconfig) as file:
            config = json.load(file)
        cluster = config["clusters"][0]["cluster"]
        self.server: str = cluster["server"]
        self.token: str = config["users"][0]["user"]["token"]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        no_proxy = urllib.request.ProxyHandler({})
        self.opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPSHandler(context=context))

    def send(self, path: str, body: Optional[Object] = None) -> Object:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with self.opener.open(urllib.request.Request(self.server + path, data, headers)) as response:
            answer: Object = json.load(response)
        return answer

    def bind(self, pod: Object, node: str) -> None:
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
        self.send(f"/api/v1/namespaces/{namespace}/pods/{name}/binding", binding)


def gpus_of(pod: Object) -> int:
    return sum(int(it["resources"].get("requests", {}).get(GPU, 0)) for it in pod["spec"]["containers"])


def place(pods: list[Object], nodes: list[Object], free: dict[str, int]) -> list[str]:
    """Returns a node for each pod and takes its GPUs out of `free`, or returns none at all."""
    left = dict(free)
    chosen = []
    for pod in pods:
        selector = pod["spec"].get("nodeSelector", {}).items()
        selected = [it["metadata"]["name"] for it in nodes if selector <= it["metadata"]["labels"].items()]
        fitting = [name for name in selected if left[name] >= gpus_of(pod)]
        if not fitting:
            return []
        left[fitting[0]] -= gpus_of(pod)
        chosen.append(fitting[0])
    free.update(left)
    return chosen


class Scheduler:
    def __init__(self, api: Api, name: str) -> None:
        self.api = api
        self.name = name
        self.passes = 0
        self.seconds = {"list": 0.0, "bind": 0.0}

    def make_pass(self) -> None:
        started = time.monotonic()
        pods = self.api.send("/api/v1/pods")["items"]
        nodes = self.api.send("/api/v1/nodes")["items"]
        crews = self.api.send("/apis/ticker.example.com/v1/crews")["items"]
        classes = self.api.send("/apis/scheduling.k8s.io/v1/priorityclasses")["items"]
        listed = time.monotonic()

        free = {it["metadata"]["name"]: int(it["status"]["allocatable"].get(GPU, 0)) for it in nodes}
        sizes = {it["metadata"]["name"]: it["spec"]["members"] for it in crews}
        values = {it["metadata"]["name"]: it["value"] for it in classes}
        priorities = {it["metadata"]["name"]: values.get(it["spec"].get("priorityClassName"), 0) for it in crews}
        pending: dict[str, list[Object]] = defaultdict(list)
        for pod in pods:
            crew = pod["metadata"].get("labels", {}).get(CREW_LABEL)
            if pod["spec"].get("nodeName") in free:
                free[pod["spec"]["nodeName"]] -= gpus_of(pod)
            elif pod["spec"]["schedulerName"] == self.name and "nodeName" not in pod["spec"]:
                if crew is None:
                    # A pod without a crew is one of its own.
                    crew = pod["metadata"]["uid"]
                    sizes[crew] = 1
                pending[crew].append(pod)
        for crew, members in sorted(pending.items(), key=lambda item: -priorities.get(item[0], 0)):
            if len(members) == sizes.get(crew):
                for pod, node in zip(members, place(members, nodes, free)):
                    self.api.bind(pod, node)

        self.seconds["list"] += listed - started
        self.seconds["bind"] += time.monotonic() - listed
        self.passes += 1

    def metrics(self) -> str:
        lines = [f'ticker_seconds_total{{step="{step}"}} {seconds}' for step, seconds in self.seconds.items()]
        return "\n".join([f"ticker_passes_total {self.passes}", *lines, ""])


def serve(scheduler: Scheduler, port: int) -> None:
    """Answers every path with the metrics, once the scheduler has made its first pass."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if scheduler.passes > 0 else 503)
            self.end_headers()
            self.wfile.write(scheduler.metrics().encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    threading.Thread(target=HTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", action="version", version="ticker 1.0")
    parser.add_argument("--credentials", required=True, help="the kubeconfig")
    parser.add_argument("--name", required=True, help="the schedulerName of its pods")
    parser.add_argument("--every", required=True, help="the time between two passes, such as 0.5s")
    parser.add_argument("--port", type=int, required=True, help="where to serve metrics, on loopback")
    options = parser.parse_args()
    scheduler = Scheduler(Api(options.credentials), options.name)
    serve(scheduler, options.port)
    while True:
        try:
            scheduler.make_pass()
        except urllib.error.HTTPError as error:
            print(f"{error.url}: {error}", file=sys.stderr, flush=True)
        time.sleep(float(options.every.removesuffix("s")))


if __name__ == "__main__":
    main()
