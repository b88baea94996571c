"""Runs each scenario under `sim` and on a real control plane of its own, and compares what became of each workload."""
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenarios import SCENARIOS, Json

HERE = Path(__file__).parent
# The control planes mostly wait, so two cores carry several.
CLUSTERS_AT_ONCE = 4
TIME_LIMIT = "300s"
RUN_FAILED_STATUS = 3
COUNTS = ["bound", "pending", "ready", "finished", "fewestReady"]


def simulate(schedbench: str, scenario: Path) -> Json:
    out, log = scenario.with_name("out"), scenario.with_name("pods.csv")
    command = [schedbench, "run", str(scenario), "--out", str(out), "--pod-log", str(log)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode not in (0, RUN_FAILED_STATUS):
        raise RuntimeError(finished.stderr)
    run = json.loads((out / "results.json").read_text())["runs"][0]
    with log.open() as file:
        created = Counter(row["workload"] for row in csv.DictReader(file))
    figures = {"completed": run["status"] == "completed", "boundPods": run["placement"]["boundPods"]}
    for workload in run.get("workloads", []):
        name = workload["name"]
        figures |= {f"{name}.{count}": workload[count] for count in COUNTS}
        figures[f"{name}.created"] = created[name]
    return figures


def play_for_real(scenario: Path) -> Json:
    result = scenario.with_name("real.json")
    control_plane = ["bash", str(HERE.parent / "control-plane" / "with.sh")]
    player = ["timeout", TIME_LIMIT, sys.executable, "-B", str(HERE / "play.py"), str(scenario), str(result)]
    subprocess.run(control_plane + player, check=True)
    return json.loads(result.read_text())


def agrees(schedbench: str, name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder) / "scenario.json"
        steps = [each for step in SCENARIOS[name] for each in (step, {"barrier": {}})]
        scenario.write_text(json.dumps({"apiVersion": "schedbench/v1", "kind": "Scenario", "steps": steps}))
        simulated, real = simulate(schedbench, scenario), play_for_real(scenario)
    keys = sorted(simulated.keys() | real.keys())
    differing = [key for key in keys if simulated.get(key) != real.get(key)]
    lines = [f"{name}: {len(keys) - len(differing)} of {len(keys)} figures agree"]
    lines += [f"  {key} is {simulated.get(key)} under sim and {real.get(key)} for real" for key in differing]
    print("\n".join(lines), flush=True)
    return not differing


def main() -> None:
    schedbench, *filters = sys.argv[1:]
    names = [name for name in SCENARIOS if not filters or any(text in name for text in filters)]
    with ThreadPoolExecutor(CLUSTERS_AT_ONCE) as pool:
        outcomes = list(pool.map(lambda name: agrees(schedbench, name), names))
    print(f"{sum(outcomes)} of {len(outcomes)} scenarios agree")
    sys.exit(0 if outcomes and all(outcomes) else 1)


if __name__ == "__main__":
    main()
