#!/usr/bin/env python3
"""Runs scheduler_perf's suites on the simulated core, and checks placements against the templates' own limits.

usage: scheduler_perf.py SCHEDBENCH SCHEDULER_PERF_FOLDER
"""
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

SUITES = ["misc", "affinity", "topology_spreading", "volumes"]
# 4 CPU a node and 100m a pod.
MAX_PODS_ON_A_NODE = 40
ZONES = 3
MAX_SKEW = 5


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"scheduler_perf: {fault}")


def run(binary: str, out: Path, *arguments: str) -> list[dict[str, Any]]:
    done = subprocess.run([binary, "run", "--out", str(out), *arguments], capture_output=True, text=True)
    require(done.returncode == 0, f"exit {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    runs: list[dict[str, Any]] = json.loads((out / "results.json").read_text())["runs"]
    return runs


def placements(binary: str, out: Path, config: Path, name: str, pods: int) -> list[dict[str, str]]:
    table = out / "placements.csv"
    run(binary, out, str(config), "--filter", f"^{name}$", "--placements", str(table))
    rows = list(csv.DictReader(table.read_text().splitlines()))
    require(len(rows) == pods and all(row["node"] for row in rows), f"{name}: not all {pods} pods are bound")
    fullest = max(Counter(row["node"] for row in rows).values())
    require(fullest <= MAX_PODS_ON_A_NODE, f"{name}: a node holds {fullest} pods")
    return rows


def main() -> None:
    binary, folder = sys.argv[1], Path(sys.argv[2])
    configs = {suite: folder / suite / "performance-config.yaml" for suite in [*SUITES, "dra"]}
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        runs = run(binary, out, *(str(configs[suite]) for suite in SUITES))
        short = [it["name"] for it in runs if it["status"] != "completed" or it["pods"]["unscheduled"]]
        require(bool(runs) and not short, f"these did not bind all their pods: {short}")

        placements(binary, out, configs["misc"], "SchedulingBasic/5000Nodes_10000Pods", 11_000)
        rows = placements(binary, out, configs["topology_spreading"], "TopologySpreading/5000Nodes_5000Pods", 10_000)
        # Zones are dealt out in the order of the nodes' numbers.
        zones = Counter(int(row["node"].rsplit("-", 1)[1]) % ZONES for row in rows if row["pod"].startswith("spreading"))
        require(len(zones) == ZONES and max(zones.values()) - min(zones.values()) <= MAX_SKEW, f"skewed: {zones}")

        dra = run(binary, out, str(configs["dra"]))
        # A steady state ends in the midst of a batch of pods.
        unbound = [it["name"] for it in dra if it["pods"]["unscheduled"] and "SteadyState" not in it["name"]]
        require(bool(dra) and not unbound, f"these did not bind all their pods: {unbound}")
        runs += dra
    print(f"scheduler_perf: {len(runs)} passed, 0 failed")


if __name__ == "__main__":
    main()
