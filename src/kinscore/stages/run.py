"""One run of one job, and the artifacts that its stages hand on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, TypeAlias

from kinscore.artifacts import ArtifactError, Location, exists, locate, remove, restore, save
from kinscore.errors import JobError
from kinscore.job import Job, parse_as_of, parse_job
from kinscore.modes import MODES
from kinscore.stages.folders import ABANDONED_AFTER, BULKY, new_run_folder
from kinscore.validation import Settings
from kinscore.warehouse import Connections, redact

Summary: TypeAlias = dict[str, Any]

# In a job that predicts links, this stands wherever another job has the name of a target.
LINKS = "links"
START_AGAIN = "To run it afresh, clear the load task with everything downstream."

_MADE_BY = {
    "diagnostics": "diagnose",
    "local": "diagnose",
    "model": "fit",
    "training": "fit",
    "identity": "fit",
    "unfitted": "fit",
    "assessment": "validate",
    "drift": "validate",
    "scores": "score",
    "overlap": "score",
    "classes": "score",
    "reasons": "score",
    "positions": "score",
}
# The free text of a job, where a credential can hide. Only loading reads these keys.
_FREE_TEXT = ("path", "sql", "where")


@dataclass(frozen=True, eq=False)
class Run:
    """The job and ``as_of`` are fixed when a run starts, so that all its stages agree on them.

    :param in_process: one process runs every stage, so the bulky artifacts need never reach the disk.
    :param mask: hides the secrets that the caller knows of in a text.
    :param backfill: what kind of run for the past this is, such as "a backfill", if the caller knows it to be one.
    :param mode: one of ``MODES``.
    :param dag_id: that of the DAG whose readers may see the report.
    """

    folder: Location
    job: Job
    run_id: str
    as_of: datetime
    connections: Connections | None = None
    in_process: bool = False
    mask: Callable[[str], str] = str
    backfill: str | None = None
    mode: str = "both"
    dag_id: str | None = None
    _held: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def start(cls, job: Job, run_id: str, as_of: datetime, owner: Sequence[str] = (), **options: Any) -> "Run":
        """Begin a run. Nothing is written until its data has loaded."""
        return cls(new_run_folder(job, run_id, owner, options.get("connections")), job, run_id, as_of, **options)

    @classmethod
    def resume(cls, location: str, connections: Connections | None = None) -> "Run":
        """Open a run whose load stage has finished, perhaps on another machine."""
        folder = locate(location, connections)
        if not exists(folder / "run"):
            raise ArtifactError(
                f"This task cannot see the files that the load task wrote to {folder}. If tasks run on different "
                'machines or pods, set the job\'s "artifacts" to a folder that they all mount, or to an '
                f"object-store URL such as s3://bucket/kinscore. {START_AGAIN}"
            )
        saved = restore(folder / "run")
        job, as_of = parse_job(saved["job"], Path()), parse_as_of(saved["as_of"])
        kind = {key: saved[key] for key in ("mode", "backfill", "dag_id")}
        return cls(folder, job, saved["run_id"], as_of, connections, **kind)

    def save(self) -> None:
        """Write what ``resume`` needs, with no credentials."""
        job = self.job.model_dump(mode="json")
        # Later tasks need the output's path, which can hold no credential.
        job = self._without_secrets(job) | {"output": job["output"]}
        kind = {"mode": self.mode, "backfill": self.backfill, "dag_id": self.dag_id}
        self.put("run", {"job": job, "run_id": self.run_id, "as_of": self.as_of.isoformat()} | kind)

    @property
    def settings(self) -> Settings:
        level = self.job.select.level if self.job.select else None
        return Settings(**self.job.validation.model_dump(), seed=self.job.seed, select=level)

    def check_has(self, stage: str) -> None:
        if stage not in MODES[self.mode]:
            raise JobError(f'A run with mode "{self.mode}" has no {stage} task. Wire {" >> ".join(MODES[self.mode])}.')

    def hold(self, name: str, artifact: Any) -> None:
        """Keep an artifact for this process alone."""
        self._held[name] = artifact

    def put(self, name: str, artifact: Any) -> None:
        self.hold(name, artifact)
        if self.in_process and name in BULKY:
            return
        try:
            save(artifact, self.folder / name)
        except (PermissionError, NotADirectoryError, FileNotFoundError) as error:
            raise JobError(f'artifacts: {error}. Set "artifacts" to a folder that tasks may write to.') from error

    def get(self, name: str) -> Any:
        if name not in self._held:
            if not exists(self.folder / name):
                raise ArtifactError(self._why_missing(name))
            try:
                self._held[name] = restore(self.folder / name)
            except ArtifactError as error:
                raise ArtifactError(f"{error} {START_AGAIN}") from error
        return self._held[name]

    def let_go(self) -> None:
        """Forget the bulky artifacts that can be read again. An operator keeps its run after its stage has ended."""
        for name in () if self.in_process else BULKY:
            self._held.pop(name, None)

    def drop(self, *names: str) -> None:
        for name in names:
            self._held.pop(name, None)
            remove(self.folder / name)

    def summary(self, stage: str) -> Summary | None:
        """Return what a stage reported, or None if it has not finished."""
        name = f"summaries/{stage}"
        return self.get(name) if name in self._held or exists(self.folder / name) else None

    def _why_missing(self, name: str) -> str:
        stage = _MADE_BY.get(name)
        if stage and self.summary(stage) is None:
            return f"This task needs the {stage} task to have finished first. Put that upstream of it, or clear it."
        return (
            f"This run's {name} is no longer in {self.folder}. Bulky files are removed once a run has been written, "
            f"refused or loaded again, or after {ABANDONED_AFTER.days} days. {START_AGAIN}"
        )

    def _without_secrets(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._without_secrets(item, key) for key, item in value.items()}
        return redact(self.mask(value)) if key in _FREE_TEXT and isinstance(value, str) else value
