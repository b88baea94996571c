"""Writes a made-up cluster as `kubectl get nodes,pods,replicasets -A` would: make_dump.py NODES PODS json|yaml"""

import json
import random
import sys
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

TIME = "2025-01-31T12:00:00Z"
REPLICAS = 15
SIZES = [("100m", "256Mi"), ("250m", "1Gi"), ("500m", "1Gi"), ("1", "4Gi")]
draw = random.Random(1)


def uid() -> str:
    return f"{draw.getrandbits(32):08x}-0000-4000-8000-{draw.getrandbits(48):012x}"


def node(nth: int, cpu: int, images: int) -> Json:
    name = f"node-{nth}"
    amounts = {"cpu": str(cpu), "memory": f"{cpu * 4}Gi", "pods": "110"}
    labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"zone-{'abc'[nth % 3]}"}
    held = [f"registry.example.com/app-{nth + index}" for index in range(images)]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"creationTimestamp": TIME, "labels": labels, "name": name, "uid": uid()},
        "spec": {"podCIDR": "10.0.0.0/24"},
        "status": {
            "allocatable": amounts,
            "capacity": amounts,
            "conditions": [{"lastHeartbeatTime": TIME, "status": "True", "type": "Ready"}],
            "images": [{"names": [f"{it}@sha256:{0:064x}", f"{it}:v1"], "sizeBytes": 90_000_000} for it in held],
        },
    }


def pod(name: str, app: str, owner: Json, host: str, size: tuple[str, str]) -> Json:
    token = f"kube-api-access-{draw.getrandbits(20):05x}"
    container = {
        "env": [{"name": "POD", "value": name}],
        "image": f"registry.example.com/{app}:v1",
        "name": "app",
        "resources": {"requests": {"cpu": size[0], "memory": size[1]}},
        "volumeMounts": [{"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": token}],
    }
    metadata = {"labels": {"app": app}, "name": name, "namespace": "shop", "ownerReferences": [owner], "uid": uid()}
    spec = {
        "containers": [container],
        "nodeName": host,
        "priority": 0,
        "schedulerName": "default-scheduler",
        "tolerations": [{"effect": "NoExecute", "key": "node.kubernetes.io/not-ready", "operator": "Exists"}],
        "volumes": [{"name": token, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
    }
    status = {
        "conditions": [{"lastTransitionTime": TIME, "status": "True", "type": it} for it in ["Ready", "PodScheduled"]],
        "containerStatuses": [{"containerID": f"containerd://{draw.getrandbits(256):064x}", "name": "app"}],
        "phase": "Running",
        "startTime": f"2025-01-31T12:{draw.randrange(60):02}:{draw.randrange(60):02}Z",
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def owner_of(kind: str, name: str) -> Json:
    return {"apiVersion": "apps/v1", "controller": True, "kind": kind, "name": name, "uid": uid()}


def cluster(nodes: int, pods: int) -> Iterator[Json]:
    """One pod on each node is a DaemonSet's. Of the others, a tenth are StatefulSets', each with labels of its own."""
    yield from (node(nth, max(8, pods // nodes), min(nodes // 20, 25)) for nth in range(nodes))
    agent = owner_of("DaemonSet", "agent")
    yield from (pod(f"agent-{nth}", "agent", agent, f"node-{nth}", SIZES[0]) for nth in range(nodes))
    for index, first in enumerate(range(nodes, pods, REPLICAS)):
        app, kind = f"app-{index}", "StatefulSet" if index % 10 == 9 else "ReplicaSet"
        owner = owner_of(kind, app)
        spec = {"selector": {"matchLabels": {"app": app}}, "template": {"metadata": {"labels": {"app": app}}}}
        yield {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": app, "namespace": "shop"}, "spec": spec}
        for nth in range(first, min(first + REPLICAS, pods)):
            made = pod(f"{app}-{nth - first}", app, owner, f"node-{nth % nodes}", SIZES[index % len(SIZES)])
            if kind == "StatefulSet":
                made["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = made["metadata"]["name"]
            yield made


def yaml_lines(value: Any) -> list[str]:
    if isinstance(value, list):
        items = (yaml_lines(item) for item in value)
        return [("  " if nth else "- ") + line for lines in items for nth, line in enumerate(lines)]
    if not isinstance(value, dict):
        is_plain = isinstance(value, str) and value[0].isalpha() and value != "True"
        return [value if is_plain else json.dumps(value)]
    lines = []
    for key, inner in value.items():
        if inner and isinstance(inner, (dict, list)):
            lines += [f"{key}:", *(("  " if isinstance(inner, dict) else "") + line for line in yaml_lines(inner))]
        else:
            lines.append(f"{key}: {'[]' if inner == [] else yaml_lines(inner)[0]}")
    return lines


def main() -> None:
    items, write = cluster(int(sys.argv[1]), int(sys.argv[2])), sys.stdout.write
    if sys.argv[3] == "yaml":
        write("apiVersion: v1\nitems:\n")
        for item in items:
            write("\n".join(yaml_lines([item])) + "\n")
        write("kind: List\n")
        return
    write('{\n    "apiVersion": "v1",\n    "items": [')
    for nth, item in enumerate(items):
        write(("," if nth else "") + ("\n" + json.dumps(item, indent=4)).replace("\n", "\n        "))
    write('\n    ],\n    "kind": "List"\n}\n')


main()
