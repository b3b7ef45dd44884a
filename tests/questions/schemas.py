import json
from pathlib import Path

import jsonschema


def record_of(answer):
    """Its JSON, which must fit the published schema."""
    name, record = type(answer).__name__.lower(), json.loads(answer.to_json())
    schema = json.loads((Path(__file__).parents[2] / f"docs/schemas/{name}.json").read_text())
    jsonschema.validate(record, schema)
    return record
