#!/usr/bin/env python3
"""Prints the simulator's speed beside the limit loop and, if asked, beside the real kube-scheduler.

Needs a release build of schedbench, rustc, and a copy of Kubernetes' test/integration/scheduler_perf.
"""
import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

HERE = Path(__file__).resolve().parent
PAIRS = 11
SUITES = ["misc", "affinity", "topology_spreading", "volumes"]


@dataclass
class Workload:
    title: str
    arguments: list[str]


@dataclass
class Finished:
    run: dict[str, Any]
    seconds: float
    mebibytes: float


def workloads(suites: Path) -> list[Workload]:
    def upstream(suite: str, name: str) -> Workload:
        title = name.removesuffix("_QueueingHintsEnabled")
        return Workload(title, [str(suites / suite), "--filter", f"^{name}$"])

    return [
        upstream("misc", "SchedulingBasic/5000Nodes_50000Pods_QueueingHintsEnabled"),
        upstream("misc", "SchedulingBasic/5000Nodes_10000Pods"),
        upstream("topology_spreading", "TopologySpreading/5000Nodes_5000Pods"),
        upstream("affinity", "SchedulingNodeAffinity/5000Nodes_10000Pods"),
        upstream("affinity", "SchedulingPodAffinity/5000Nodes_5000Pods"),
        upstream("affinity", "SchedulingPodAntiAffinity/5000Nodes_2000Pods"),
        upstream("topology_spreading", "PreferredTopologySpreading/5000Nodes_5000Pods"),
        upstream("affinity", "SchedulingPreferredPodAffinity/5000Nodes_5000Pods"),
        upstream("affinity", "SchedulingPreferredPodAntiAffinity/5000Nodes_5000Pods"),
        upstream("topology_spreading", "DefaultTopologySpreading/5000Nodes_10000Pods"),
        Workload("many-deployments", ["builtin:many-deployments"]),
        Workload("unique-requests", ["builtin:unique-requests"]),
        Workload("unique-requests, 95% full", ["builtin:unique-requests", "--set", "full=4750"]),
        Workload("a template with a label from `Mod .Index 200`", [str(HERE / "templates"), "--filter", "^Label"]),
        Workload("a template with a request from `.Index`", [str(HERE / "templates"), "--filter", "^Request"]),
        Workload("one claim a pod, 5,000 nodes of 8 devices", [str(HERE / "devices.yaml")]),
        Workload("9,000 pods in gangs, 1.35", [str(HERE / "gangs.yaml"), "--kube-version", "1.35"]),
        Workload("9,000 pods in gangs, 1.36", [str(HERE / "gangs.yaml"), "--kube-version", "1.36"]),
        upstream("misc", "PreemptionBasic/1000Nodes"),
    ]


def run(binary: Path, out: Path, arguments: list[str]) -> Finished:
    started = time.monotonic()
    child = subprocess.Popen([binary, "run", "--out", out, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - started
    if status != 0:
        sys.exit(f"schedbench run {' '.join(arguments)} failed")
    return Finished(json.loads((out / "results.json").read_text())["runs"][0], seconds, usage.ru_maxrss / 1024)


def limit_speed(program: Path) -> float:
    text = subprocess.run([program, "--cached-only"], capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"cached scores: (\d+)", text)[0])


def print_speeds(binary: Path, scratch: Path, suites: Path, real: Optional[str], bin_dir: list[str]) -> None:
    limit = scratch / "limit"
    subprocess.run(["rustc", "-O", HERE / "limit.rs", "-o", limit], check=True)
    print("| Workload | Simulator, pods/s | Limit loop | Share | kube-scheduler, pods/s | Times as fast |")
    print("|---|--:|--:|--:|--:|--:|")
    for workload in workloads(suites):
        # A shared host's speed changes from second to second, so each run is set beside the loop that ran just before.
        pairs = [
            (limit_speed(limit), run(binary, scratch, workload.arguments).run["simulator"]["podsPerSecond"])
            for _ in range(PAIRS)
        ]
        loop, speed = (statistics.median(column) for column in zip(*pairs))
        one_in = statistics.median(loop / speed for loop, speed in pairs)
        beside = " | "
        if real is not None and re.search(real, workload.title):
            live = run(binary, scratch, [*workload.arguments, "--target", "kube-scheduler", *bin_dir])
            real_speed = live.run["throughput"]["overall"]
            beside = f"{real_speed:,.0f} | {speed / real_speed:,.0f}"
        print(f"| {workload.title} | {speed:,.0f} | {loop:,.0f} | 1/{one_in:.1f} | {beside} |", flush=True)


def print_processes(binary: Path, scratch: Path, suites: Path) -> None:
    def plain(nodes: int, pods: int) -> list[str]:
        return ["builtin:plain", "--set", f"nodes={nodes}", "--set", f"pods={pods}"]

    processes = [
        ("quickstart", ["builtin:quickstart"], 5),
        ("100,000 nodes, 100,000 pods", plain(100_000, 100_000), 1),
        ("100,000 nodes, 1,000,000 pods", plain(100_000, 1_000_000), 1),
        ("1,000,000 nodes, 10,000,000 pods", plain(1_000_000, 10_000_000), 1),
        ("scheduler_perf's four suites", [str(suites / suite) for suite in SUITES], 1),
        ("scheduler_perf's dra suite", [str(suites / "dra")], 1),
        ("churn for an hour", ["builtin:churn", "--set", "duration=1h"], 1),
        ("churn for a day", ["builtin:churn", "--set", "duration=24h"], 1),
    ]
    print("\n| Whole process, report included | Seconds | Peak MiB |\n|---|--:|--:|")
    for title, arguments, repeats in processes:
        runs = [run(binary, scratch, arguments) for _ in range(repeats)]
        seconds = statistics.median(it.seconds for it in runs)
        print(f"| {title} | {seconds:.2f} | {max(it.mebibytes for it in runs):.0f} |", flush=True)
    attempts = run(binary, scratch, ["builtin:full-cluster"]).run["simulator"]["attemptsPerSecond"]
    print(f"\nfull-cluster: {attempts:,.0f} attempts/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, help="the scheduler_perf folder")
    parser.add_argument("--schedbench", type=Path, default=HERE.parent.parent / "target/release/schedbench")
    parser.add_argument("--real", nargs="?", const="", metavar="REGEX", help="also run kube-scheduler, on all or these")
    parser.add_argument("--bin-dir", help="the folder of kube-scheduler")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bin_dir = ["--bin-dir", options.bin_dir] if options.bin_dir else []
        print_speeds(options.schedbench, Path(scratch), options.suites, options.real, bin_dir)
        print_processes(options.schedbench, Path(scratch), options.suites)


if __name__ == "__main__":
    main()
