"""The job: one typed description, shared by the YAML file, the operators' arguments and the library's keywords."""

from kinscore.job.data import DataSpec, Edges, Feature, Nodes, Source, Train, Where
from kinscore.job.file import read_job_file
from kinscore.job.job import Gate, Job, Output, Validation
from kinscore.job.models import MODELS, ModelSpec
from kinscore.job.parsing import check_unrendered, parse_as_of, parse_data, parse_job, parse_model, parse_validation

__all__ = [
    "MODELS",
    "DataSpec",
    "Edges",
    "Feature",
    "Gate",
    "Job",
    "ModelSpec",
    "Nodes",
    "Output",
    "Source",
    "Train",
    "Validation",
    "Where",
    "check_unrendered",
    "parse_as_of",
    "parse_data",
    "parse_job",
    "parse_model",
    "parse_validation",
    "read_job_file",
]
