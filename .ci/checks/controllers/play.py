"""Plays a scenario's steps on a real control plane, with kubectl where a person would use it, and writes down what
became of each workload. A pod's label `app` is the name of its workload."""
import json
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import api
from kubelets import Kubelets, Timing, has_ended, is_ready, is_terminating
from scenarios import Json

ZONE = "topology.kubernetes.io/zone"
# A barrier is passed when the kubelets have nothing left to do and no pod has changed for this long.
QUIET_SECONDS = 4
TICK_SECONDS = 0.05
WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")


def seconds(duration: str) -> int:
    return int(duration.removesuffix("s"))


def app_of(pod: Json) -> str:
    return pod["metadata"]["labels"]["app"]


def is_active(pod: Json) -> bool:
    return not is_terminating(pod) and not has_ended(pod)


class Player:
    def __init__(self) -> None:
        self.kubelets = Kubelets()
        self.nodes: dict[str, Json] = {}
        self.workloads: set[str] = set()
        self.pods: dict[str, Json] = {}
        self.app_by_uid: dict[str, str] = {}
        self.fewest_ready: dict[str, int] = {}
        self.last_activity = time.monotonic()
        self.threads = [threading.Thread(target=task, daemon=True) for task in (self.watch_pods, self.run_kubelets)]
        for thread in self.threads:
            thread.start()

    def watch_pods(self) -> None:
        for event in api.watch(api.PODS):
            pod = event["object"]
            uid, app = pod["metadata"]["uid"], app_of(pod)
            ready_before = self.count(app)["ready"]
            self.app_by_uid[uid] = app
            self.pods[uid] = pod
            if event["type"] == "DELETED":
                del self.pods[uid]
            ready = self.count(app)["ready"]
            if ready < ready_before:
                self.fewest_ready[app] = min(ready, self.fewest_ready.get(app, ready))
            self.last_activity = time.monotonic()

    def run_kubelets(self) -> None:
        while True:
            self.kubelets.send_heartbeats()
            for pod in list(self.pods.values()):
                if self.kubelets.tend(pod):
                    self.last_activity = time.monotonic()
            time.sleep(TICK_SECONDS)

    def settle(self) -> None:
        self.last_activity = time.monotonic()
        while time.monotonic() - self.last_activity < QUIET_SECONDS:
            time.sleep(TICK_SECONDS)
        assert all(thread.is_alive() for thread in self.threads)

    def count(self, app: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for pod in list(self.pods.values()):
            if app_of(pod) == app:
                counts["finished"] += pod["status"]["phase"] == "Succeeded"
                if is_active(pod):
                    counts["bound" if "nodeName" in pod["spec"] else "pending"] += 1
                    counts["ready"] += is_ready(pod)
        return counts

    def figures(self) -> Json:
        figures = {"boundPods": sum(is_active(pod) and "nodeName" in pod["spec"] for pod in self.pods.values())}
        created = Counter(self.app_by_uid.values())
        for app in self.workloads:
            counts = self.count(app)
            figures |= {f"{app}.{name}": counts[name] for name in ("bound", "pending", "ready", "finished")}
            figures[f"{app}.created"] = created[app]
            figures[f"{app}.fewestReady"] = min(counts["ready"], self.fewest_ready.get(app, counts["ready"]))
        return figures

    def chosen_nodes(self, step: Json) -> list[str]:
        names = [name for name in self.nodes if name.startswith(step["nodes"] + "-")]
        if "zone" in step:
            names = [name for name in names if self.nodes[name]["metadata"]["labels"][ZONE] == step["zone"]]
        return names[: step.get("count")]

    def add_nodes(self, step: Json) -> None:
        for index in range(step["count"]):
            name = f"{step['name']}-{index}"
            labels = {"kubernetes.io/hostname": name, ZONE: f"zone-{index % step['zones'] + 1}", **step["labels"]}
            capacity = {"memory": "32Gi", "pods": "110", **step["capacity"]}
            self.nodes[name] = {"metadata": {"name": name, "labels": labels}, "status": {"capacity": capacity}}
            api.send("POST", api.NODES, self.nodes[name])
            self.kubelets.start_node(name)

    def create(self, step: Json) -> None:
        lifetime = seconds(step["lifetime"]) if "lifetime" in step else None
        for manifest in step["from"]:
            if manifest["kind"] in WORKLOAD_KINDS:
                name = manifest["metadata"]["name"]
                self.workloads.add(name)
                self.kubelets.timing_by_app[name] = Timing(seconds(step.get("startup", "0s")), lifetime)
        api.kubectl("apply", "--filename=-", manifests={"apiVersion": "v1", "kind": "List", "items": step["from"]})

    def drain(self, step: Json) -> bool:
        flags = ["--ignore-daemonsets", "--force", f"--timeout={step.get('timeout', '0s')}"]
        return api.kubectl("drain", *self.chosen_nodes(step), *flags, may_fail="timeout" in step)

    def fail_nodes(self, step: Json) -> None:
        names = self.chosen_nodes(step)
        self.kubelets.nodes_up.difference_update(names)
        time.sleep(seconds(step.get("for", step["noticedAfter"])))
        if "for" in step:
            for name in names:
                self.kubelets.start_node(name)

    def delete_nodes(self, step: Json) -> None:
        for name in self.chosen_nodes(step):
            self.kubelets.nodes_up.remove(name)
            del self.nodes[name]
            api.kubectl("delete", "node", name)

    def play(self, steps: list[Json]) -> bool:
        """Returns whether every step succeeded."""
        for step in steps:
            match step:
                case {"nodes": settings}:
                    self.add_nodes(settings)
                case {"create": settings}:
                    self.create(settings)
                case {"drain": settings}:
                    if not self.drain(settings):
                        self.settle()
                        return False
                case {"outage": settings}:
                    self.fail_nodes(settings)
                case {"delete": settings}:
                    self.delete_nodes(settings)
                case {"patch": settings}:
                    for name in self.chosen_nodes(settings):
                        api.kubectl("patch", "node", name, "--type=merge", "--patch", json.dumps(settings["merge"]))
                case {"sleep": duration}:
                    time.sleep(seconds(duration))
                case {"barrier": {}}:
                    self.settle()
                case _:
                    raise ValueError(f"cannot play {step}")
        return True


def main() -> None:
    scenario, result = map(Path, sys.argv[1:])
    player = Player()
    completed = player.play(json.loads(scenario.read_text())["steps"])
    result.write_text(json.dumps({"completed": completed, **player.figures()}))


if __name__ == "__main__":
    main()
