"""The scenarios that both sides play. None leaves its counts to chance: where it matters on which node a pod lands, the
pod's rules or the nodes' sizes decide that. The slowest come first, because several run at once.

An outage of every node is left out. The real controller then stops evicting, but may have tainted a node just before."""
from typing import Any

Json = Any

# The control plane is started with this `--node-monitor-grace-period`.
NOTICED_AFTER = "15s"
ZONE = "topology.kubernetes.io/zone"


def nodes(name: str, count: int, cpu: int, zones: int = 1, labels: Json = None) -> Json:
    settings = {"name": name, "count": count, "zones": zones, "capacity": {"cpu": str(cpu)}, "labels": labels or {}}
    return {"nodes": settings}


def create(*manifests: Json, **settings: str) -> Json:
    return {"create": {"from": list(manifests), **settings}}


def manifest(api_version: str, kind: str, name: str, **fields: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def selector(app: str) -> Json:
    return {"matchLabels": {"app": app}}


def template(app: str, cpu: str = "1", image: str = "pause:1", **spec: Json) -> Json:
    container = {"name": "main", "image": image, "resources": {"requests": {"cpu": cpu}}}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1, **spec}
    return {"metadata": {"labels": {"app": app}}, "spec": spec}


def workload(kind: str, name: str, pod: Json = None, **spec: Json) -> Json:
    spec = {"selector": selector(name), "template": template(name, **(pod or {})), **spec}
    return manifest("apps/v1", kind, name, spec=spec)


def job(name: str, pod: Json = None, **spec: Json) -> Json:
    spec = {"template": template(name, restartPolicy="Never", **(pod or {})), **spec}
    return manifest("batch/v1", "Job", name, spec=spec)


def bare_pod(name: str, **spec: Json) -> Json:
    pod = template(name, **spec)
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **pod["metadata"]}, "spec": pod["spec"]}


def budget(app: str, **limit: Json) -> Json:
    return manifest("policy/v1", "PodDisruptionBudget", app, spec={"selector": selector(app), **limit})


def priority_class(name: str, value: int, **fields: str) -> Json:
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def spread(app: str, **policies: str) -> Json:
    constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **policies}
    return {"topologySpreadConstraints": [{**constraint, "labelSelector": selector(app)}]}


def tolerating(key: str, seconds: int | None) -> Json:
    return {"tolerations": [{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}]}


def rolling(surge: Json, unavailable: Json) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def outage(**settings: Json) -> Json:
    return {"outage": {"nodes": "w", "noticedAfter": NOTICED_AFTER, **settings}}


def zonal_volume(zone: str) -> Json:
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "zonal",
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    return manifest("v1", "PersistentVolume", zone, spec=spec)


ZONAL_CLASS = manifest(
    "storage.k8s.io/v1",
    "StorageClass",
    "zonal",
    provisioner="kubernetes.io/no-provisioner",
    volumeBindingMode="WaitForFirstConsumer",
)
CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": "zonal", "resources": {"requests": {"storage": "1Gi"}}},
}
IMPATIENT = tolerating("node.kubernetes.io/unreachable", 5)
NEW_IMAGE = {"image": "pause:2"}

SCENARIOS: dict[str, list[Json]] = {
    "deleted-node": [
        nodes("w", 1, cpu=4),
        # Of several replicas, one might be replaced before the real garbage collector has deleted the next.
        create(workload("Deployment", "web", replicas=1), workload("DaemonSet", "agent"), bare_pod("debug")),
        nodes("new", 1, cpu=4),
        {"delete": {"nodes": "w"}},
        # The real garbage collector takes up to a minute to see that a pod's node is gone.
        {"sleep": "60s"},
    ],
    "zone-outage": [
        nodes("w", 3, cpu=8, zones=3),
        create(
            workload("Deployment", "hard", spread("hard") | IMPATIENT, replicas=6),
            workload("StatefulSet", "db", spread("db") | IMPATIENT, replicas=3),
            workload("Deployment", "patient", spread("patient") | tolerating("node.kubernetes.io/unreachable", None), replicas=3),
            workload("DaemonSet", "agent"),
        ),
        outage(zone="zone-1"),
        {"sleep": "15s"},
    ],
    "nodes-return": [
        nodes("w", 3, cpu=8, zones=3),
        create(
            workload("Deployment", "web", spread("web") | IMPATIENT, replicas=3),
            workload("StatefulSet", "db", spread("db") | IMPATIENT, replicas=3),
            workload("Deployment", "patient", spread("patient"), replicas=3),
        ),
        outage(zone="zone-1", **{"for": "35s"}),
        {"sleep": "5s"},
    ],
    "drain-within-budget": [
        nodes("w", 1, cpu=8),
        create(workload("Deployment", "web", replicas=4), budget("web", minAvailable="75%"), startup="2s"),
        create(workload("DaemonSet", "agent"), bare_pod("debug")),
        nodes("new", 1, cpu=8),
        {"drain": {"nodes": "w"}},
    ],
    "drain-blocked": [
        nodes("w", 1, cpu=4),
        create(workload("Deployment", "web", replicas=4), budget("web", maxUnavailable=1)),
        nodes("new", 1, cpu=1),
        {"drain": {"nodes": "w", "timeout": "20s"}},
    ],
    "job-loses-a-pod": [
        nodes("w", 1, cpu=2),
        create(job("patient", parallelism=2, completions=2), job("strict", {"cpu": "0"}, backoffLimit=0)),
        nodes("new", 1, cpu=2),
        {"drain": {"nodes": "w"}},
        # A Job waits before it replaces pods that have failed.
        {"sleep": "22s"},
    ],
    "taint-eviction": [
        nodes("w", 1, cpu=8),
        create(
            workload("Deployment", "intolerant", replicas=2),
            workload("ReplicaSet", "for-a-while", tolerating("broken", 3), replicas=2),
            workload("Deployment", "for-ever", tolerating("broken", None), replicas=2),
            workload("DaemonSet", "agent"),
            bare_pod("debug"),
        ),
        {"patch": {"nodes": "w", "merge": {"spec": {"unschedulable": True}}}},
        nodes("new", 1, cpu=8),
        {"patch": {"nodes": "w", "merge": {"spec": {"taints": [{"key": "broken", "effect": "NoExecute"}]}}}},
        {"sleep": "3s"},
    ],
    "rolling-update": [
        nodes("w", 2, cpu=16),
        create(
            workload("Deployment", "usual", replicas=8),
            workload("Deployment", "careful", replicas=3, strategy=rolling(1, 0)),
            workload("Deployment", "recreate", replicas=3, strategy={"type": "Recreate"}),
            startup="2s",
        ),
        create(
            workload("Deployment", "usual", NEW_IMAGE, replicas=8),
            workload("Deployment", "careful", NEW_IMAGE, replicas=3, strategy=rolling(1, 0)),
            workload("Deployment", "recreate", NEW_IMAGE, replicas=3, strategy={"type": "Recreate"}),
            startup="2s",
        ),
    ],
    "rollout-without-room": [
        nodes("w", 1, cpu=8),
        create(workload("Deployment", "web", replicas=8)),
        create(workload("Deployment", "web", {"cpu": "9"}, replicas=8)),
    ],
    "scaling-a-stuck-rollout": [
        nodes("w", 1, cpu=16),
        create(workload("Deployment", "web", replicas=4)),
        create(workload("Deployment", "web", {"cpu": "99"}, replicas=4)),
        create(workload("Deployment", "web", {"cpu": "99"}, replicas=12)),
        create(workload("Deployment", "web", replicas=12)),
    ],
    "drained-zone": [
        nodes("w", 3, cpu=4, zones=3),
        create(
            workload("Deployment", "honours", spread("honours", nodeTaintsPolicy="Honor"), replicas=3),
            workload("Deployment", "ignores", spread("ignores"), replicas=3),
        ),
        {"drain": {"nodes": "w", "zone": "zone-1"}},
    ],
    "scaling": [
        nodes("w", 1, cpu=8),
        create(workload("Deployment", "web", replicas=5), workload("StatefulSet", "db", replicas=3)),
        create(workload("Deployment", "web", replicas=7)),
        create(workload("Deployment", "web", replicas=5)),
        create(workload("StatefulSet", "db", replicas=1)),
    ],
    "stateful-set-order": [
        nodes("a", 1, cpu=2, labels={"pool": "a"}),
        nodes("b", 1, cpu=2, labels={"pool": "b"}),
        create(
            workload("StatefulSet", "ordered", {"nodeSelector": {"pool": "a"}}, replicas=5),
            workload("StatefulSet", "parallel", {"nodeSelector": {"pool": "b"}}, replicas=5, podManagementPolicy="Parallel"),
        ),
    ],
    "stateful-set-volumes": [
        nodes("w", 2, cpu=4, zones=2),
        create(ZONAL_CLASS, zonal_volume("zone-1"), zonal_volume("zone-2")),
        create(workload("StatefulSet", "db", replicas=2, volumeClaimTemplates=[CLAIM])),
        {"drain": {"nodes": "w", "zone": "zone-1"}},
    ],
    "updates-in-place": [
        nodes("w", 3, cpu=4),
        create(workload("StatefulSet", "db", replicas=3), workload("DaemonSet", "agent"), startup="1s"),
        create(workload("StatefulSet", "db", NEW_IMAGE, replicas=3), workload("DaemonSet", "agent", NEW_IMAGE), startup="1s"),
    ],
    "daemon-set-nodes": [
        nodes("plain", 2, cpu=4),
        nodes("gpu", 1, cpu=4, labels={"gpu": "yes"}),
        create(workload("DaemonSet", "agent"), workload("DaemonSet", "driver", {"cpu": "2", "nodeSelector": {"gpu": "yes"}})),
        nodes("tiny", 1, cpu=1, labels={"gpu": "yes"}),
        {"patch": {"nodes": "gpu", "merge": {"metadata": {"labels": {"gpu": None}}}}},
    ],
    "job-counts": [
        nodes("w", 2, cpu=4),
        create(
            job("batch", parallelism=2, completions=5),
            job("queue", parallelism=3),
            job("suspended", parallelism=2, suspend=True),
            lifetime="2s",
        ),
        {"sleep": "2s"},
    ],
    "preemption-spends-budget": [
        nodes("w", 6, cpu=1),
        # A replacement that preempts in its turn races with the first preemptor, and may take a victim too many.
        create(priority_class("middle", 10, preemptionPolicy="Never"), priority_class("high", 20)),
        create(
            workload("Deployment", "web", replicas=3),
            budget("web", maxUnavailable=1),
            workload("Deployment", "batch", {"priorityClassName": "middle"}, replicas=3),
        ),
        create(workload("Deployment", "first", {"priorityClassName": "high"}, replicas=1)),
        create(workload("Deployment", "second", {"priorityClassName": "high"}, replicas=1)),
    ],
}
