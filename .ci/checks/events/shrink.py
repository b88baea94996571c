"""Shrinks a scenario to a small one that still shows a difference."""
import copy
from typing import Any, Callable, Iterator

Json = dict[str, Any]

NEEDED_FIELDS = {"name", "count", "wait", "gracePeriod", "template"}


def without_steps(scenario: Json, start: int, count: int) -> Json:
    steps = scenario["steps"]
    # A barrier goes with the step before it, so that an orderly scenario stays orderly.
    end = start + count
    while end < len(steps) and "barrier" in steps[end]:
        end += 1
    return {**scenario, "steps": steps[:start] + steps[end:]}


def with_fewer_fields(scenario: Json) -> Iterator[Json]:
    for key in ["extenders", "scheduler"]:
        if key in scenario:
            yield {name: value for name, value in scenario.items() if name != key}
    for index, step in enumerate(scenario["steps"]):
        for kind in step.keys() & {"pods", "nodes"}:
            for field in sorted(step[kind].keys() - NEEDED_FIELDS):
                smaller = copy.deepcopy(scenario)
                del smaller["steps"][index][kind][field]
                yield smaller


def shrink(scenario: Json, differs: Callable[[Json], bool]) -> Json:
    """Drops runs of steps, ever shorter ones, and then single fields, for as long as `differs` holds."""
    count = len(scenario["steps"]) // 2
    while count >= 1:
        for start in reversed(range(0, len(scenario["steps"]), count)):
            steps = scenario["steps"]
            if start < len(steps) and "barrier" not in steps[start]:
                smaller = without_steps(scenario, start, count)
                if differs(smaller):
                    scenario = smaller
        count //= 2
    # The fields before `needed` have been found to matter, and are not tried again.
    needed = 0
    while needed < len(candidates := list(with_fewer_fields(scenario))):
        if differs(candidates[needed]):
            scenario = candidates[needed]
        else:
            needed += 1
    return scenario
