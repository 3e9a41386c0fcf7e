"""The store's folders. A move is never changed once it is written, so writers need no lock, also in an object store.

<store>/<job>/models/<model_id>/{version,model,reference}
<store>/<job>/moves/<number>-<model_id>-<key>
<store>/<job>/scored/<as_of>
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeAlias

from kinscore.artifacts import ArtifactError, Location, exists, remove, restore, save
from kinscore.data.parts import segments_of
from kinscore.errors import GateRefusedError, JobError
from kinscore.model_store.versions import Move, Outcome, Reference, Version
from kinscore.validation import Scorer, Scorers
from kinscore.validation.links import LinkScorer
from kinscore.validation.scorers import each_scorer

Model: TypeAlias = Scorer | Scorers | LinkScorer

_when = datetime.fromisoformat
_MARK = "%Y%m%dT%H%M%S.%fZ"


@dataclass(frozen=True)
class ModelStore:
    folder: Location

    def add(self, version: Version, model: Model | None, reference: Reference | None) -> Version:
        """Keep a model, and return what now stands for it. The same data gives the same ``model_id`` again."""
        known = self.find(version.model_id)
        # A model that is whole is never written twice, as a run may be reading it.
        if model is not None and self._if_whole(version.model_id, "model") is None:
            save(model, self.path(version.model_id))
        if (
            known
            and known.outcome != "refused"
            and (
                version.outcome != "passed"
                or known.outcome == "rolled_back"
                or _when(version.as_of) < _when(known.as_of)
            )
        ):
            return known
        if reference is not None:
            save(reference, self._of(version.model_id) / "reference")
        save(version, self._of(version.model_id) / "version")
        return version

    def path(self, model_id: str) -> Location:
        """Return the folder that ``kinscore.load_model`` opens."""
        return self._of(model_id) / "model"

    def model(self, model_id: str) -> Model:
        found: Model = self._read(model_id, "model")
        return found

    def scorers(self, model_id: str) -> dict[str, Scorer]:
        """Return by part the fits that a model of the nodes scores with. One of links has none."""
        model = self.model(model_id)
        own = {} if isinstance(model, LinkScorer) else each_scorer(model)
        if not segments_of(own):
            return own
        reference = self.reference(model_id)
        return {name: each for name, each in own.items() if name in reference.profiles} | reference.carried

    def reference(self, model_id: str) -> Reference:
        found: Reference = self._read(model_id, "reference")
        return found

    def version(self, model_id: str) -> Version:
        found: Version = self._read(model_id, "version")
        return found

    def find(self, model_id: str) -> Version | None:
        """Return None also for one that is damaged, so that it keeps no other from scoring or being promoted."""
        found: Version | None = self._if_whole(model_id, "version")
        return found

    def versions(self) -> list[Version]:
        """Return them all, the oldest first."""
        found = (self.find(folder.name) for folder in _children(self.folder / "models"))
        return sorted(filter(None, found), key=lambda each: (_when(each.as_of), _when(each.stored_at)))

    def moves(self) -> Iterator[Move]:
        """Read them as they are needed, the latest first."""
        return (restore(folder) for folder in reversed(_children(self.folder / "moves")) if exists(folder))

    def promoted(self, as_of: datetime | None = None) -> Move | None:
        """Return the move that holds for a run at ``as_of``, by default for any run from now on."""
        return next((move for move in self.moves() if as_of is None or _when(move.since) <= as_of), None)

    def move(self, move: Move) -> None:
        # Numbered, since the clocks of two machines may disagree.
        number = len(_children(self.folder / "moves")) + 1
        save(move, self.folder / "moves" / f"{number:08}-{move.model_id}-{uuid.uuid4().hex[:8]}")

    def note_scored(self, as_of: datetime) -> None:
        """The time is an empty file's name, so that runs which end together cannot get in each other's way."""
        folder = self.folder / "scored"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{min(as_of, datetime.now(UTC)).astimezone(UTC):{_MARK}}").write_bytes(b"")
        for earlier in _children(folder)[:-1]:
            earlier.unlink(missing_ok=True)

    def promote(self, model_id: str | None, since: datetime | None = None, *, force: bool = False) -> Move:
        """Promote a model, by default the latest. ``force`` allows one that was rejected, but never a refused one."""
        version = next((each for each in reversed(self.versions()) if model_id in (None, each.model_id)), None)
        if version is None:
            raise JobError(f"{self.folder} has no model {model_id or 'yet'}. See kinscore models list.")
        model_id, why = version.model_id, " ".join(version.reasons)
        if version.outcome == "refused":
            raise GateRefusedError(f"The gate refused model {model_id}, so it was not kept. {why}")
        if version.outcome == "rejected" and not force:
            raise GateRefusedError(f"Model {model_id} was rejected. {why} To promote it even so, add --force.")
        move = Move("promote", model_id, self._start(version, since), "hand")
        self.move(move)
        self._mark(model_id, "passed")
        return move

    def rollback(self, since: datetime | None = None) -> Move:
        """Go back to the model that the promoted one replaced. No training run promotes the one that is left again."""
        stack: list[str] = []
        for each in reversed(list(self.moves())):
            if each.action == "rollback":
                stack.pop()
            elif stack[-1:] != [each.model_id]:
                stack.append(each.model_id)
        if len(stack) < 2:
            cause = f"Model {stack[0]} replaced no other" if stack else "No model has been promoted"
            raise JobError(f"{cause}, so there is none to go back to. Train one, or see kinscore models list.")
        move = Move("rollback", stack[-2], self._start(self.version(stack[-2]), since), "hand")
        self._mark(stack[-1], "rolled_back")
        self.move(move)
        self._mark(stack[-2], "passed")
        return move

    def prune(self, before: datetime) -> None:
        """Remove the models that were stored before a time and have never been promoted."""
        ever = {part for folder in _children(self.folder / "moves") for part in folder.name.split("-")}
        for folder in _children(self.folder / "models"):
            if folder.name not in ever and (version := self.find(folder.name)) and _when(version.stored_at) < before:
                remove(folder / "version")
                remove(folder)

    def _start(self, version: Version, since: datetime | None) -> str:
        """By default a move reaches the latest day that was scored, so that clearing that run repairs it."""
        trained = min(_when(version.as_of), _when(version.stored_at))
        if since is None:
            latest = self.promoted()
            return max(trained, self._latest_scored(), _when(latest.since) if latest else trained).isoformat()
        if since < trained:
            raise JobError(
                f"--from: model {version.model_id} has seen data up to {version.as_of}. Give no earlier time."
            )
        if since > datetime.now(UTC):
            raise JobError("--from: that time has not come yet. Give an earlier one, or leave it out.")
        return since.isoformat()

    def _latest_scored(self) -> datetime:
        marks = _children(self.folder / "scored")
        return _when(marks[-1].name) if marks else datetime.min.replace(tzinfo=UTC)

    def _of(self, model_id: str) -> Location:
        return self.folder / "models" / model_id

    def _mark(self, model_id: str, outcome: Outcome) -> None:
        if version := self.find(model_id):
            save(replace(version, outcome=outcome), self._of(model_id) / "version")

    def _if_whole(self, model_id: str, name: str) -> Any:
        with suppress(ArtifactError):
            return self._read(model_id, name)
        return None

    def _read(self, model_id: str, name: str) -> Any:
        try:
            return restore(self._of(model_id) / name)
        except ArtifactError as error:
            raise ArtifactError(
                f"Model {model_id} cannot be read: {error} Restore that folder, train again, or promote another model."
            ) from error


def _children(folder: Location) -> list[Location]:
    return sorted(folder.iterdir(), key=lambda child: child.name) if folder.is_dir() else []
