"""The job: one typed description, shared by the YAML file, the operators' arguments and the library's keywords."""

from kinscore.job.data import Feature, HierarchySpec, Nodes, Source
from kinscore.job.file import read_job_file
from kinscore.job.gate import Gate, Requirement
from kinscore.job.job import Job
from kinscore.job.models import MODELS, ModelSpec
from kinscore.job.output import Output
from kinscore.job.parsing import (
    check_unrendered,
    parse_as_of,
    parse_data,
    parse_job,
    parse_model,
    parse_select,
    parse_validation,
)
from kinscore.job.relations import Edges, Nearby, PairSource, Previous, RelationSpec, Same, Then, Through
from kinscore.job.spec import DataSpec
from kinscore.job.tables import Table
from kinscore.job.targets import Scored, Train
from kinscore.job.validation import Folds, Selection, Validation

__all__ = [
    "MODELS",
    "DataSpec",
    "Edges",
    "Feature",
    "Folds",
    "Gate",
    "HierarchySpec",
    "Job",
    "ModelSpec",
    "Nearby",
    "Nodes",
    "Output",
    "PairSource",
    "Previous",
    "RelationSpec",
    "Requirement",
    "Same",
    "Scored",
    "Selection",
    "Source",
    "Table",
    "Then",
    "Through",
    "Train",
    "Validation",
    "check_unrendered",
    "parse_as_of",
    "parse_data",
    "parse_job",
    "parse_model",
    "parse_select",
    "parse_validation",
    "read_job_file",
]
