#!/usr/bin/env python3
"""Holds the simulation to the real kube-scheduler on generated scenarios with events.

`schedbench verify` compares, after every event, which pods were retried and with what outcome. For the scenarios that
let the pods settle after each step, it also compares where they stand at the end with a run under `sim` alone. A
scenario that shows a difference is shrunk, and kept as a file.
"""
import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from generate import Generator, Json
from shrink import shrink

DIFFERENCE_STATUS = 1
TIME_LIMIT = "60s"
COUNTS = {
    "decisions": r"of (\d+) decisions agree",
    "retries": r"retries: \d+ of (\d+)",
    "final placements": r"final placements: \d+ of (\d+)",
}


@dataclass
class Verifier:
    schedbench: str
    flags: list[str]

    def run(self, scenario: Json, is_orderly: bool) -> subprocess.CompletedProcess[str]:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(scenario, file)
            file.flush()
            command = ["timeout", "--signal=INT", TIME_LIMIT, self.schedbench, "verify", file.name, *self.flags]
            if is_orderly:
                command.append("--final-placements")
            return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)

    def run_seed(self, seed: int) -> subprocess.CompletedProcess[str]:
        generator = Generator(seed)
        return self.run(generator.scenario(), generator.is_orderly)

    def keep_shrunk(self, seed: int, folder: Path) -> None:
        generator = Generator(seed)

        def differs(scenario: Json) -> bool:
            return self.run(scenario, generator.is_orderly).returncode == DIFFERENCE_STATUS

        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"events-{seed}.json"
        path.write_text(json.dumps(shrink(generator.scenario(), differs), indent=1) + "\n")
        print(f"seed {seed} is shrunk to {path}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other flag is passed on to `schedbench verify`.")
    parser.add_argument("schedbench")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many scenarios to run")
    parser.add_argument("--jobs", type=int, default=4, help="how many to run at once")
    parser.add_argument("--shrink", type=int, default=1, help="how many differences to shrink")
    parser.add_argument("--out", type=Path, default=Path("target/events"), help="where shrunk scenarios go")
    arguments, flags = parser.parse_known_args()
    arguments.flags = flags
    return arguments


def main() -> int:
    arguments = parse_arguments()
    verifier = Verifier(arguments.schedbench, arguments.flags)
    seeds = range(arguments.first, arguments.first + arguments.count)
    totals: Counter[str] = Counter()
    differing = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for seed, result in zip(seeds, pool.map(verifier.run_seed, seeds)):
            if result.returncode != 0:
                print(f"seed {seed} ended with status {result.returncode}:\n{result.stdout}", flush=True)
                if result.returncode == DIFFERENCE_STATUS:
                    differing.append(seed)
                continue
            totals["scenarios"] += 1
            totals["scenarios compared at their end"] += bool(re.search(COUNTS["final placements"], result.stdout))
            for name, pattern in COUNTS.items():
                totals[name] += sum(int(count) for count in re.findall(pattern, result.stdout))
    print(f"Of {len(seeds)} scenarios, these agree:", ", ".join(f"{count} {name}" for name, count in totals.items()))
    for seed in differing[: arguments.shrink]:
        verifier.keep_shrunk(seed, arguments.out)
    # A generator whose events retried no pod would agree with anything.
    return 0 if totals["scenarios"] == len(seeds) and totals["retries"] >= len(seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
