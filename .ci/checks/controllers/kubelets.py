"""Stands in for the kubelets of all nodes: it sends heartbeats, and starts, finishes and stops pods."""
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone

import api
from scenarios import Json

HEARTBEAT_SECONDS = 2


def timestamp(form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return datetime.now(timezone.utc).strftime(form)


def renewal() -> Json:
    return {"renewTime": timestamp("%Y-%m-%dT%H:%M:%S.%fZ")}


def is_ready(pod: Json) -> bool:
    return any(it["type"] == "Ready" and it["status"] == "True" for it in pod["status"].get("conditions", []))


def is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


@dataclass
class Timing:
    """The seconds from a pod's bind until it is ready, and until it finishes."""

    startup: float = 0
    lifetime: float | None = None


@dataclass
class Kubelets:
    nodes_up: set[str] = field(default_factory=set)
    timing_by_app: dict[str, Timing] = field(default_factory=dict)
    last_heartbeat: float = 0
    # These hold the time at which each pod was first seen so, by its uid.
    bound_at: dict[str, float] = field(default_factory=dict)
    deleted_at: dict[str, float] = field(default_factory=dict)
    # A pod is left alone until the watch shows the last write to it. These are the versions that were written over.
    outdated_versions: set[str] = field(default_factory=set)

    def start_node(self, name: str) -> None:
        now = timestamp()
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": now}
        api.patch(f"{api.NODES}/{name}/status", {"status": {"conditions": [ready]}})
        api.send("POST", api.LEASES, {"metadata": {"name": name}, "spec": renewal()})
        self.nodes_up.add(name)

    def send_heartbeats(self) -> None:
        if time.monotonic() - self.last_heartbeat > HEARTBEAT_SECONDS:
            self.last_heartbeat = time.monotonic()
            for name in list(self.nodes_up):
                api.patch(f"{api.LEASES}/{name}", {"spec": renewal()})

    def tend(self, pod: Json) -> bool:
        """Does what is due for a pod, and returns whether more is to come."""
        if pod["spec"].get("nodeName") not in self.nodes_up:
            return False
        if pod["metadata"]["resourceVersion"] in self.outdated_versions:
            return True
        if is_terminating(pod):
            self.stop_after_grace(pod)
            return True
        if has_ended(pod):
            return False
        now = time.monotonic()
        age = now - self.bound_at.setdefault(pod["metadata"]["uid"], now)
        timing = self.timing_by_app.get(pod["metadata"]["labels"]["app"], Timing())
        if timing.lifetime is not None and age >= timing.lifetime:
            self.set_status(pod, "Succeeded", ready=False)
        elif age >= timing.startup and not is_ready(pod):
            self.set_status(pod, "Running", ready=True)
        elif pod["status"]["phase"] == "Pending":
            self.set_status(pod, "Running", ready=False)
        return timing.lifetime is not None or not is_ready(pod)

    def stop_after_grace(self, pod: Json) -> None:
        metadata = pod["metadata"]
        waited = time.monotonic() - self.deleted_at.setdefault(metadata["uid"], time.monotonic())
        if waited < metadata["deletionGracePeriodSeconds"]:
            return
        if not has_ended(pod):
            self.set_status(pod, "Failed", ready=False)
            return
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        api.send("DELETE", f"{api.PODS}/{metadata['name']}", options)
        self.outdated_versions.add(metadata["resourceVersion"])

    def set_status(self, pod: Json, phase: str, ready: bool) -> None:
        metadata = pod["metadata"]
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp()}
        status = {"phase": phase, "conditions": [condition], "startTime": pod["status"].get("startTime", timestamp())}
        version = metadata["resourceVersion"]
        api.patch(f"{api.PODS}/{metadata['name']}/status", {"metadata": {"resourceVersion": version}, "status": status})
        self.outdated_versions.add(version)
