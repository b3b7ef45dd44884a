import json
import warnings
from pathlib import Path

import jsonschema
import pytest

import surrograph as sg

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/explanation.json").read_text())
NAMES = ['say "hi"', "</script>", ("a", 1), "é"]
STAR = sg.Graph([[1, 2, 3], [0, 0, 0]], node_names=NAMES)


def two(kept):
    return [kept @ [1.0, -3.0, 0.5], kept @ [0.0, 1.0, 2.0]]


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (two, {}),
        (two, {"output": "all", "remove": ["edges", "nodes"]}),
        ([two, lambda kept: two(kept)[::-1]], {}),
        (lambda kept: sum(kept) if kept.any() else float("nan"), {"rate": 0.01, "n_samples": 12}),
    ],
)
def test_it_follows_the_schema_and_holds_the_tables(model, options, tmp_path):
    if "rate" in options:
        options |= {"sampler": sg.Poisson(options.pop("rate"), exact=False)}
    with warnings.catch_warnings(action="ignore"):
        exp = sg.explain(model, STAR, node=NAMES[0], rng=0, **options)
    record = json.loads(exp.to_json(), parse_constant=refuse)
    jsonschema.validate(record, SCHEMA)
    assert [row["coef"] for row in record["edges"]] == exp.edges["coef"].tolist()
    assert record["target"] == NAMES[0]
    exp.save(tmp_path / "a.sgx")
    sg.load(tmp_path / "a.sgx").to_json(tmp_path / "a.json")
    assert (tmp_path / "a.json").read_text() == exp.to_json()


def test_k_keeps_each_outputs_leading_rows():
    rows = json.loads(sg.explain(two, STAR, node=NAMES[0], output="all").to_json(k=1))["edges"]
    assert [row["output"] for row in rows] == [0, 1]
    assert rows[0]["name"] == rows[1]["name"]
