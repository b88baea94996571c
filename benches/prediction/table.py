#!/usr/bin/env python3
"""Prints what a cost model predicts beside what the real scheduler does, on workloads that it was not fitted to.

Needs a release build of schedbench, the real binaries, and a copy of Kubernetes' test/integration/scheduler_perf.
It exits with 1 if the median error is above 25%, or any is beyond a factor of 2.
"""
import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
UPSTREAM = {
    "misc": [
        "SchedulingBasic/5000Nodes",
        "SchedulingWithMixedChurn/5000Nodes",
        "Unschedulable/5kNodes/100Init/1kPods",
        "PreemptionAsync/500Nodes",
        "PreemptionBasic/1000Nodes",
    ],
    "affinity": [
        "SchedulingPodAntiAffinity/5000Nodes",
        "SchedulingPreferredPodAntiAffinity/500Nodes",
        "SchedulingRequiredPodAffinityWithNSSelector/500Nodes",
        "MixedSchedulingBasePod/500Nodes",
    ],
    "topology_spreading": ["TopologySpreading/5000Nodes", "DefaultTopologySpreading/500Nodes"],
    "volumes": ["SchedulingMigratedInTreePVs/500Nodes"],
    "dra": [
        "SchedulingWithResourceClaimTemplate/2000pods_100nodes",
        "SchedulingWithResourceClaimTemplate/5000pods_500nodes",
        "SchedulingWithResourceClaim/2000pods_200nodes",
    ],
}


@dataclass
class Figures:
    pods_per_second: float
    p99_seconds: float


@dataclass
class Workload:
    title: str
    arguments: list[str]
    measured: list[Figures] = field(default_factory=list)


def run(binary: Path, out: Path, arguments: list[str]) -> Figures:
    subprocess.run([binary, "run", "--out", out, *arguments], stdout=subprocess.DEVNULL, check=True)
    result = json.loads((out / "results.json").read_text())["runs"][0]
    return Figures(result["throughput"]["whileBacklogged"], result["latency"]["p99"])


def workloads(suites: Path, capacity: float) -> list[Workload]:
    def own(title: str, file: str, *settings: str) -> Workload:
        return Workload(title, [str(HERE / file), *(f"--set={setting}" for setting in settings)])

    near_capacity = round(0.85 * capacity)
    return [
        Workload("gpu-and-nic", ["builtin:gpu-and-nic"]),
        *(
            Workload(name, [str(suites / suite), "--filter", f"^{name}$"])
            for suite, names in UPSTREAM.items()
            for name in names
        ),
        own("extender, names only", "extender.yaml"),
        own("extender, whole nodes", "extender.yaml", "cached=false", "pods=40"),
        own(f"Poisson arrivals, {near_capacity} a second", "arrivals.yaml", f"arrival={{poisson: {near_capacity}}}"),
        own("`qps: 50`", "arrivals.yaml", "qps=50", "pods=300"),
    ]


def beside(predicted: float, measured: list[float]) -> str:
    def show(value: float) -> str:
        return f"{value:.3g}" if value < 100 else f"{value:,.0f}"

    return f"{show(predicted)} | {show(statistics.median(measured))} ({show(min(measured))}–{show(max(measured))})"


def print_table(rows: list[tuple[Workload, Figures]]) -> bool:
    print("| Workload | Predicted pods/s | Measured (range) | Error | Predicted p99, s | Measured (range) |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios, noise = [], []
    for workload, predicted in rows:
        speeds = [it.pods_per_second for it in workload.measured]
        ratios.append(predicted.pods_per_second / statistics.median(speeds))
        noise.append((max(speeds) - min(speeds)) / statistics.median(speeds))
        p99 = beside(predicted.p99_seconds, [it.p99_seconds for it in workload.measured])
        print(f"| {workload.title} | {beside(predicted.pods_per_second, speeds)} | {ratios[-1] - 1:+.0%} | {p99} |")
    median = statistics.median(abs(ratio - 1) for ratio in ratios)
    worst = max(max(ratio, 1 / ratio) for ratio in ratios)
    print(f"\nThe median error is {median:.0%}, and the worst a factor of {worst:.2f}.", end=" ")
    print(f"Repeats of a real run span a median of {statistics.median(noise):.0%}.")
    return median <= 0.25 and worst <= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, help="the scheduler_perf folder")
    parser.add_argument("--schedbench", type=Path, default=HERE.parent.parent / "target/release/schedbench")
    parser.add_argument("--cost-model", type=Path, help="by default one is calibrated first")
    parser.add_argument("--target", default="kube-scheduler")
    parser.add_argument("--bin-dir", help="the folder of kube-scheduler")
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    real = ["--target", options.target, *(["--bin-dir", options.bin_dir] if options.bin_dir else [])]
    with tempfile.TemporaryDirectory() as folder:
        binary, scratch = options.schedbench, Path(folder)
        model = options.cost_model or scratch / "costs.json"
        if options.cost_model is None:
            subprocess.run([binary, "calibrate", *real, "--out", model], stdout=sys.stderr, check=True)
        simulated = ["--cost-model", str(model)]
        capacity = run(binary, scratch, [str(HERE / "arrivals.yaml"), *simulated]).pods_per_second
        rows = [(it, run(binary, scratch, it.arguments + simulated)) for it in workloads(options.suites, capacity)]
        # Round by round, so that the range includes the host's drift.
        for _ in range(options.repeat):
            for workload, predicted in rows:
                workload.measured.append(run(binary, scratch, workload.arguments + real))
                print(f"{workload.title}: {workload.measured[-1]}, predicted {predicted}", file=sys.stderr)
        sys.exit(not print_table(rows))


if __name__ == "__main__":
    main()
