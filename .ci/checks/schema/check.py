"""The schema on standard input accepts every scenario of the project, and none of them with a field misspelt."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator

schema = json.load(sys.stdin)
Draft202012Validator.check_schema(schema)
validator = Draft202012Validator(schema)
BLANK = {"apiVersion": "schedbench/v1", "kind": "Scenario", "steps": []}


def scenarios() -> Iterator[tuple[Path, Any]]:
    for path in [*Path("scenarios").glob("*.yaml"), Path("tests/data/released/scenario.yaml")]:
        yield from ((path, document) for document in yaml.safe_load_all(path.read_text()))
    for page in [Path("README.md"), *Path("docs").glob("*.md")]:
        text = page.read_text()
        for block in re.findall(r"```yaml\n(.*?)```", text, re.S) + re.findall(r"yaml <<'EOF'\n(.*?)EOF", text, re.S):
            document = BLANK | yaml.safe_load(block)
            if document["kind"] == "Scenario" and "jobs" not in document:
                yield page, document


def own_maps(scenario: Any) -> Iterator[dict[str, Any]]:
    """Those whose keys are schedbench's to name, unlike labels or a manifest's."""
    yield from [scenario, *scenario.get("extenders", []), *scenario.get("expect", [])]
    for step in scenario["steps"]:
        yield step
        yield from (body for kind, body in step.items() if kind not in ("create", "sleep"))


accepted = rejected = 0
for path, scenario in scenarios():
    fault = next(validator.iter_errors(scenario), None)
    assert fault is None, f"{path}: {fault}"
    accepted += 1
    for fields in own_maps(scenario):
        key = list(fields)[-1]
        fields[key + "x"] = fields.pop(key)
        assert not validator.is_valid(scenario), f"{path}: `{key}x` is accepted"
        fields[key] = fields.pop(key + "x")
        rejected += 1
assert accepted > 20, accepted
print(f"the schema accepts {accepted} scenarios and rejects {rejected} misspellings")
