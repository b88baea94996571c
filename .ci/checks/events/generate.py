"""Makes a small scenario from a seed: a few crowded nodes, pods with all kinds of constraints, and events."""
import random
from typing import Any, Callable

Json = dict[str, Any]

ZONE = "topology.kubernetes.io/zone"
ZONES = ["a", "b", "c"]
APPS = ["web", "db", "cache"]
DISKS = ["ssd", "hdd"]
TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
DRIVER = "disks.example.com"
WIDGET = "example.com/widget"


class Generator:
    """Builds one scenario. An orderly one lets the pods settle after each step, and gives each pod a priority of its
    own, so that a simulated run and a real one must end alike unless a tie is drawn."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.random = random.Random(seed)
        self.is_orderly = seed % 2 == 0
        self.has_volumes = self.chance(0.2)
        self.has_extender = self.chance(0.25)
        self.has_second_profile = self.chance(0.15)
        self.steps: list[Json] = []
        self.nodes: list[str] = []
        self.pods: list[str] = []
        self.gated_pods: list[str] = []
        self.missing_claims: list[str] = []
        self.names_used = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def new_name(self, prefix: str) -> str:
        self.names_used += 1
        return f"{prefix}{self.names_used}"

    def add_step(self, step: Json) -> None:
        self.steps.append(step)
        if self.is_orderly and self.pods:
            self.steps.append({"barrier": {}})

    def create(self, api_version: str, kind: str, name: str, **fields: Any) -> None:
        metadata = {"name": name, **fields.pop("metadata", {})}
        self.add_step({"create": {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}})

    def scenario(self) -> Json:
        self.label_namespace()
        if self.has_volumes:
            self.add_storage_classes()
        for _ in range(self.random.randint(1, 3)):
            self.add_node()
        for _ in range(self.random.randint(3, 6)):
            self.add_pods()
        events, weights = zip(*self.weighted_events())
        for event in self.random.choices(events, weights, k=self.random.randint(10, 24)):
            event()
        scenario: Json = {"apiVersion": "schedbench/v1", "kind": "Scenario", "name": f"events-{self.seed}"}
        if self.has_extender:
            scenario["extenders"] = [self.extender()]
        if self.has_second_profile:
            scenario["scheduler"] = self.scheduler_config()
        return {**scenario, "steps": self.steps}

    def weighted_events(self) -> list[tuple[Callable[[], None], float]]:
        return [
            (self.add_pods, 9),
            (self.add_placed_pod, 1),
            (self.delete_pod, 4),
            (self.resize_pod, 2),
            (self.relabel_pod, 2),
            (self.add_toleration, 1),
            (self.lift_gate, 1),
            (self.add_node, 2),
            (self.delete_node, 1.5),
            (self.relabel_node, 2),
            (self.taint_node, 2),
            (self.cordon_node, 1),
            (self.resize_node, 1.5),
            (self.add_budget, 1),
            (self.label_namespace, 0.3),
            (self.change_storage, 5 if self.has_volumes else 0),
        ]

    def extender(self) -> Json:
        verbs = ["filter"] + [verb for verb in ["prioritize", "preempt", "bind"] if self.chance(0.4)]
        reject: Json = self.random.choice([{"share": 0.5}, {"nodeLabels": {"disk": "hdd"}}])
        reject["unresolvable"] = self.chance(0.3)
        return {"name": "picky", "verbs": verbs, "nodeCacheCapable": self.chance(0.5), "reject": reject}

    def scheduler_config(self) -> Json:
        packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
        second: Json = {"schedulerName": "second", "pluginConfig": [packing]}
        if self.chance(0.3):
            second["plugins"] = {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}
        return {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "profiles": [{"schedulerName": "default-scheduler"}, second],
        }

    def add_node(self) -> None:
        name = self.new_name("n")
        # Sizes that differ from node to node make ties rare.
        capacity: Json = {"cpu": f"{self.random.randrange(1500, 5000, 100)}m", "pods": self.random.choice([3, 20, 20])}
        capacity["memory"] = f"{self.random.randint(4, 12)}Gi"
        if self.chance(0.3):
            capacity[WIDGET] = 1
        labels = {ZONE: self.random.choice(ZONES), "disk": self.random.choice(DISKS)}
        if self.chance(0.1):
            del labels[ZONE]
        node: Json = {"name": name, "count": 1, "capacity": capacity, "labels": labels}
        if self.chance(0.15):
            node["taints"] = ["dedicated=batch:NoSchedule"]
        self.nodes.append(name)
        self.add_step({"nodes": node})

    def delete_node(self) -> None:
        # Without any node, pods are retried by the clock and not by events.
        if len(self.nodes) > 1:
            self.add_step({"delete": {"nodes": self.nodes.pop(self.random.randrange(len(self.nodes)))}})

    def patch_node(self, merge: Json) -> None:
        self.add_step({"patch": {"nodes": self.random.choice(self.nodes), "merge": merge}})

    def relabel_node(self) -> None:
        key, values = self.random.choice([(ZONE, ZONES), ("disk", DISKS), ("unread", ["x", "y"])])
        field = "annotations" if key == "unread" and self.chance(0.5) else "labels"
        self.patch_node({"metadata": {field: {key: self.random.choice([*values, *values, None])}}})

    def taint_node(self) -> None:
        preferred = {**TAINT, "effect": "PreferNoSchedule"}
        self.patch_node({"spec": {"taints": self.random.choice([[TAINT], [preferred], None, None])}})

    def cordon_node(self) -> None:
        self.patch_node({"spec": {"unschedulable": self.chance(0.4)}})

    def resize_node(self) -> None:
        cpu = f"{self.random.randrange(1000, 7000, 100)}m"
        allocatable = self.random.choice([{"cpu": cpu}, {"cpu": cpu}, {"pods": "30"}, {WIDGET: "2"}])
        self.patch_node({"status": {"allocatable": allocatable}})

    def cpu_request(self) -> str:
        return f"{self.random.randrange(200, 2800, 100)}m"

    def pod_group(self) -> Json:
        name = self.new_name("p")
        if self.is_orderly:
            count = 1
            priority = self.random.randrange(10) * 100 + self.names_used
        else:
            count = self.random.choice([1, 1, 2, 3])
            priority = self.random.choice([0, 0, 10, 20, 30])
        self.pods.append(name)
        return {
            "name": name,
            "count": count,
            "namespace": "other" if self.chance(0.1) else "default",
            "labels": {"app": self.random.choice(APPS)},
            "requests": {"cpu": self.cpu_request(), "memory": f"{self.random.randint(1, 8) * 256}Mi"},
            "priority": priority,
            "gracePeriod": "1s" if self.chance(0.06 if self.is_orderly else 0.3) else "0s",
            "template": {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "c", "image": "pause"}]}},
            "wait": "none",
        }

    def add_placed_pod(self) -> None:
        pods = self.pod_group()
        pods["template"]["spec"]["nodeName"] = f"{self.random.choice(self.nodes)}-0"
        self.add_step({"pods": pods})

    def add_pods(self) -> None:
        pods = self.pod_group()
        for _ in range(self.random.choice([0, 0, 1, 1, 1, 2])):
            self.constrain(pods)
        if self.has_second_profile and self.chance(0.4):
            pods["schedulerName"] = "second"
        if self.has_volumes and self.chance(0.3):
            self.give_claim(pods)
        if "gates" in pods:
            self.gated_pods.append(pods["name"])
        self.add_step({"pods": pods})

    def constrain(self, pods: Json) -> None:
        spec = pods["template"]["spec"]
        by = self.random.choice(["zone", "node"])
        selector = {"app": self.random.choice(APPS)}
        constraints: list[Json] = [
            {"nodeSelector": {"disk": self.random.choice(DISKS)}},
            {"nodeAffinity": {"key": "zone", "in": self.random.sample(ZONES, 2)}},
            {"tolerations": ["dedicated"]},
            {"spread": {"by": by, "selector": pods["labels"], "whenUnsatisfiable": "DoNotSchedule"}},
            {"spread": {"by": by, "selector": selector, "minDomains": 3, "nodeTaintsPolicy": "Honor"}},
            {"affinity": {"by": by, "selector": selector}},
            {"antiAffinity": {"by": by, "selector": selector}},
            {"antiAffinity": {"by": by, "selector": pods["labels"]}},
            {"preemptionPolicy": "Never"},
            {"gates": ["example.com/hold"]},
            {"requests": {**pods["requests"], WIDGET: 1}},
        ]
        if self.chance(0.85):
            pods.update(self.random.choice(constraints))
        elif self.chance(0.6):
            spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        elif "affinity" not in pods and "antiAffinity" not in pods:
            term = {
                "topologyKey": ZONE,
                "labelSelector": {"matchLabels": selector},
                "namespaceSelector": {"matchLabels": {"team": "red"}},
            }
            kind = self.random.choice(["podAffinity", "podAntiAffinity"])
            spec["affinity"] = {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}

    def delete_pod(self) -> None:
        if self.pods:
            name = self.pods.pop(self.random.randrange(len(self.pods)))
            self.add_step({"delete": {"pods": name, "force": self.chance(0.3)}})

    def patch_pods(self, merge: Json) -> None:
        if self.pods:
            self.add_step({"patch": {"pods": self.random.choice(self.pods), "merge": merge}})

    def resize_pod(self) -> None:
        # A merge patch replaces the whole list of containers, so it repeats all but the new request.
        groups = [step["pods"] for step in self.steps if "pods" in step and step["pods"]["name"] in self.pods]
        groups = [pods for pods in groups if WIDGET not in pods["requests"]]
        if not groups:
            return
        pods = self.random.choice(groups)
        requests = {**pods["requests"], "cpu": self.cpu_request()}
        container = {**pods["template"]["spec"]["containers"][0], "resources": {"requests": requests}}
        self.add_step({"patch": {"pods": pods["name"], "merge": {"spec": {"containers": [container]}}}})

    def relabel_pod(self) -> None:
        self.patch_pods({"metadata": {"labels": {"app": self.random.choice(APPS)}}})

    def add_toleration(self) -> None:
        tolerations = [{"key": "dedicated", "operator": "Exists"}]
        if self.chance(0.4):
            tolerations.append({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"})
        self.patch_pods({"spec": {"tolerations": tolerations}})

    def lift_gate(self) -> None:
        if self.gated_pods:
            self.add_step({"patch": {"pods": self.gated_pods.pop(0), "merge": {"spec": {"schedulingGates": None}}}})

    def label_namespace(self) -> None:
        self.create("v1", "Namespace", "other", metadata={"labels": {"team": self.random.choice(["red", "blue"])}})

    def add_budget(self) -> None:
        app = self.random.choice(APPS)
        self.create(
            "policy/v1",
            "PodDisruptionBudget",
            app,
            metadata={"namespace": "default"},
            spec={"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1},
            status={"disruptionsAllowed": self.random.choice([0, 0, 1])},
        )

    def add_storage_classes(self) -> None:
        self.add_storage_class("local", "kubernetes.io/no-provisioner")
        self.add_storage_class("dynamic", DRIVER)

    def add_storage_class(self, name: str, provisioner: str) -> None:
        fields: Json = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
        if provisioner == DRIVER and self.chance(0.6):
            zones = {"key": ZONE, "values": self.random.sample(ZONES, self.random.randint(1, 2))}
            fields["allowedTopologies"] = [{"matchLabelExpressions": [zones]}]
        self.create("storage.k8s.io/v1", "StorageClass", name, **fields)

    def give_claim(self, pods: Json) -> None:
        claim = self.new_name("claim")
        pods["count"] = 1
        pods["namespace"] = "default"
        pods["template"]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        if self.chance(0.7):
            self.add_claim(claim)
        else:
            self.missing_claims.append(claim)

    def add_claim(self, name: str) -> None:
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.random.choice(["local", "dynamic"]),
            "resources": {"requests": {"storage": "1Gi"}},
        }
        self.create("v1", "PersistentVolumeClaim", name, metadata={"namespace": "default"}, spec=spec)

    def add_volume(self) -> None:
        name = self.new_name("volume")
        in_zone = {"key": ZONE, "operator": "In", "values": [self.random.choice(ZONES)]}
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "local",
            # The smallest volume that fits is taken, and chance would pick among equal ones.
            "capacity": {"storage": f"{self.names_used}Gi"},
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}},
        }
        self.create("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})

    def limit_volumes(self) -> None:
        node = f"{self.random.choice(self.nodes)}-0"
        driver = {"name": DRIVER, "nodeID": node, "allocatable": {"count": self.random.choice([0, 1, 3])}}
        self.create("storage.k8s.io/v1", "CSINode", node, spec={"drivers": [driver]})

    def change_storage(self) -> None:
        if self.missing_claims and self.chance(0.6):
            self.add_claim(self.missing_claims.pop(0))
        elif self.chance(0.5):
            self.add_volume()
        elif self.chance(0.6):
            self.limit_volumes()
        else:
            self.add_storage_class("dynamic", DRIVER)
