"""The JSON Schema of job files, made from the job's model so that it follows every key.

It is for editors, and holds the keys and the kinds of their values. Only ``parse_job`` knows which go together.
"""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from kinscore.job.data import Feature
from kinscore.job.descriptions import describe
from kinscore.job.fields import Section
from kinscore.job.gate import GAINS, LOSSES, Requirement
from kinscore.job.job import Job
from kinscore.job.models import MODELS, ModelSpec

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]", "description": "A Jinja template, which Airflow renders."}
_NUMBER = {"type": "string", "pattern": r"^\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*$"}
_BOOLEAN = {"type": "string", "pattern": "^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|[01])$"}
_NAME = {"type": ["string", "number"]}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
# Keys that the model checks with a validator of its own.
_CHOICES: dict[tuple[type[Section], str], JsonSchemaValue] = {
    (ModelSpec, "name"): {"anyOf": [{"enum": list(MODELS)}, _TEMPLATE]},
    (Requirement, "metric"): {"anyOf": [{"enum": [*LOSSES, *GAINS]}, {**_TEMPLATE, "pattern": r"\{[{%]|_at_[0-9]+$"}]},
}
_BAGGED = {"type": "object", "properties": {"name": {"const": "bagging"}}, "required": ["name", "model"]}


def job_schema() -> dict[str, Any]:
    schema = Job.model_json_schema(schema_generator=_Generator)
    of_nodes = ["nodes", "target", "features"]
    models = {"anyOf": [{"enum": [name for name, kind in MODELS.items() if kind.task == "links"]}, _TEMPLATE]}
    signs = {
        "task": {"anyOf": [{"const": "links"}, _TEMPLATE]},
        "model": {"anyOf": [models, {"type": "object", "properties": {"name": models}, "required": ["name"]}]},
    }
    schema |= {
        "required": [key for key in schema["required"] if key not in of_nodes],
        "if": {"anyOf": [{"properties": {key: sign}, "required": [key]} for key, sign in signs.items()]},
        "else": {"required": of_nodes},
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "kinscore job", **_tidied(schema)}


class _Generator(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = schema["cls"]
        if section is Feature:
            category = {"type": "object", "minProperties": 1, "maxProperties": 1}
            return {"anyOf": [_NAME, category | {"additionalProperties": {"enum": ["category", "vector"]}}]}
        written: JsonSchemaValue = super().model_schema(schema) | {"additionalProperties": False}
        written.pop("title", None)
        for key, own in written["properties"].items():
            own |= _CHOICES.get((section, key), {})
            if (section, key) in _CHOICES:
                del own["type"]
            if description := describe(section, key):
                own["description"] = description
        written["description"] = written.get("description", "").split("\n\n")[0].replace("``", "`")
        # A section with a shorthand takes, in its place, a value of the key that the shorthand stands for.
        expanded = section.expand("text")
        if not isinstance(expanded, Mapping) or set(written.get("required", ())) - set(expanded):
            return written
        others = [_BAGGED] if section is ModelSpec else []
        return {"anyOf": [written, *(written["properties"][key] for key in expanded), *others]}

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        if (section := schema.get("metadata", {}).get("section")) is None:
            return super().function_plain_schema(schema)
        section.model_rebuild()
        # A wrapper with a name of its own puts the section among the definitions, where its uses share it.
        whole = {"type": "definitions", "schema": section.__pydantic_core_schema__, "definitions": []}
        return self.generate_inner({**whole, "ref": section.__name__})

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | _NAME

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), _NUMBER, _TEMPLATE]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"anyOf": [super().float_schema(schema), _NUMBER, _TEMPLATE]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [{"type": "boolean"}, _BOOLEAN, _TEMPLATE]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        if schema["expected"] == [False]:
            # A section that can be turned off can be turned on.
            return self.bool_schema(core_schema.bool_schema())
        return {"anyOf": [{"enum": schema["expected"]}, _TEMPLATE]}

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # A template fits several choices, which oneOf would refuse.
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}


def _tidied(value: Any) -> Any:
    """Give bounds their standard names, which pydantic does not do behind a validator, and drop defaults of null."""
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {_BOUNDS.get(key, key): _tidied(item) for key, item in value.items() if (key, item) != ("default", None)}
