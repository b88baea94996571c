"""Prints a results.json cut down to what a comparison of work counts reads, a run a line."""

import json
import sys
from typing import Any

KEPT = ["name", "target", "seed", "repeat", "repeatable", "status", "clock", "pods", "throughput", "work"]


def trimmed(run: dict[str, Any]) -> dict[str, Any]:
    return {key: run[key] for key in KEPT} | {
        "latency": {key: run["latency"][key] for key in ["count", "censored"]},
        "provenance": {key: run["provenance"][key] for key in ["workloadHash", "configHash", "costModel"]},
    }


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        results = json.load(file)
    runs = ",\n".join(json.dumps(trimmed(run)) for run in results["runs"])
    print(f'{{"schemaVersion": {results["schemaVersion"]}, "runs": [\n{runs}\n]}}')


if __name__ == "__main__":
    main(sys.argv[1])
