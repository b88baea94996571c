"""Checks what guide.sh has left in the current folder."""

import csv
import json
from typing import Any


def load(path: str) -> Any:
    with open(path) as file:
        return json.load(file)


def millicores(text: str) -> int:
    return int(text[:-1]) if text.endswith("m") else int(text) * 1000


def cpu_of(pod: Any) -> int:
    return sum(millicores(it["resources"]["requests"]["cpu"]) for it in pod["spec"]["containers"])


items = load("dump.json")["items"]
pods = [it for it in items if it["kind"] == "Pod"]
nodes = [it for it in items if it["kind"] == "Node"]
real = {(it["metadata"]["namespace"], it["metadata"]["name"], it["spec"]["nodeName"]) for it in pods}
share = sum(map(cpu_of, pods)) / sum(millicores(it["status"]["allocatable"]["cpu"]) for it in nodes)
assert len(real) == 600, len(real)

for form in ["cluster.json", "dump.json", "dump.yaml", "shareable.json"]:
    allocation = load(f"kept-{form}/results.json")["runs"][0]["placement"]["allocation"]
    assert abs(allocation["cpu"] - share) < 1e-6, (form, allocation, share)
    with open(f"{form}.csv") as file:
        simulated = {(row["namespace"], row["pod"], row["node"]) for row in csv.DictReader(file)}
    assert simulated.isdisjoint(real) if form == "shareable.json" else simulated == real, form
print(f"{len(real)} pods are on the same {len(nodes)} nodes in the simulation as in the cluster")

runs = load("ab/results.json")["runs"]
spread, packed = (
    [run["placement"]["nodesInUse"] for run in runs if run["variant"]["name"] == name] for name in ["spread", "binpack"]
)
print(f"nodes in use: {spread} by default, {packed} packed")
assert max(packed) <= 0.75 * min(spread)

replaced = load("zone/results.json")["runs"][0]["pods"]["scheduled"]
lost_nodes = {it["metadata"]["name"] for it in nodes if "zone-a" in it["metadata"]["labels"].values()}
lost_pods = [it for it in pods if it["spec"]["nodeName"] in lost_nodes]
replaceable = sum(it["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet" for it in lost_pods)
print(f"{replaced} of the {replaceable} ReplicaSets' pods in the lost zone came back")
assert replaced == replaceable > 0
