"""A job's sources, scores and model as Airflow's assets. They are known from the job alone, with nothing looked up."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, Context
from airflow.sdk.exceptions import AirflowRuntimeError

from kinscore.job import check_unrendered, read_job_file
from kinscore.job.fields import is_template
from kinscore.operators.addresses import PLACE_KEYS, Address, address
from kinscore.operators.arguments import UNKNOWN, JobArgument, plain, with_placeholders
from kinscore.warehouse import redact


@dataclass(frozen=True)
class JobAssets:
    """``scores`` and ``model`` are aliases where they depend on a template.

    :param sources: those that are a path or a table, and have no template in their place.
    :param resolved: the alias through which the scores' real URI is updated, if only a run can know that.
    """

    sources: list[Asset]
    scores: Asset | AssetAlias
    model: Asset | AssetAlias
    resolved: AssetAlias | None = None


def job_assets(job: JobArgument = None, **job_keywords: Any) -> JobAssets:
    """Return the assets of a job, given as to ``scoring_group``, for a DAG's ``schedule`` or a task's ``outlets``."""
    raw, base = plain(job), Path(inspect.stack(0)[1].filename).absolute().parent
    if isinstance(raw, str) and not is_template(raw):
        file = base / raw
        raw, base = read_job_file(file), file.parent
    if isinstance(raw, dict):
        check_unrendered(with_placeholders(raw | job_keywords))
    return assets_of(raw, job_keywords, base)


def assets_of(job: Any, job_keywords: Mapping[str, Any], base: Path | None) -> JobAssets:
    """``job`` is unrendered: a mapping that has been checked, or else what stands for one until the task runs."""
    unknown = job if isinstance(job, str) else UNKNOWN
    given = job if isinstance(job, dict) else {"name": unknown, "output": unknown}
    raw = with_placeholders(given | dict(job_keywords))
    sources = {each.uri: each for place in _sources(raw) if (each := _declared(place, base))}
    output, name = _as_place(raw.get("output")), str(raw.get("name"))
    scores = _declared(output, base)
    alias = AssetAlias(redact("kinscore:" + "/".join(str(output[key]) for key in PLACE_KEYS if output.get(key)))[:1500])
    model = AssetAlias(f"kinscore:model:{name}") if is_template(name) else model_asset(name)
    is_final = scores is not None and bool(output.get("path") or output.get("database"))
    return JobAssets(list(sources.values()), scores or alias, model, None if is_final else alias)


def model_asset(job_name: str) -> Asset:
    return Asset(f"x-kinscore://model/{quote(job_name, safe='')}", group="model")


def same_as(asset: Asset | AssetAlias, others: Iterable[Any]) -> Any:
    """Return the one among the user's own assets that has this one's URI. Airflow allows a URI only one name."""
    key = "uri" if isinstance(asset, Asset) else "name"
    for other in others:
        if found := same_as(asset, getattr(other, "objects", ())):
            return found
        if isinstance(other, type(asset)) and getattr(other, key) == getattr(asset, key):
            return other
    return None


def registered(asset: Asset, context: Context) -> Asset:
    """Return an asset under the name that Airflow knows its URI by, which another DAG may have chosen."""
    try:
        key = context["outlet_events"][Asset.ref(uri=asset.uri)].key
    except AirflowRuntimeError:
        return asset
    return asset if key.name == asset.name else Asset(key.name, asset.uri)


def as_asset(found: Address | None) -> Asset | None:
    """Return None for a URI that Airflow refuses, which is no reason for a job to fail."""
    with suppress(ValueError):
        return Asset(found.uri) if found else None
    return None


def _declared(place: Mapping[str, Any], base: Path | None) -> Asset | None:
    values = [place[key] for key in PLACE_KEYS if place.get(key)]
    is_relative = base is None and any(_is_relative(place.get(key)) for key in ("path", "database"))
    if is_relative or any(map(is_template, values)):
        return None
    with suppress(ValueError, KeyError):
        return as_asset(address(place, base))
    return None


def _is_relative(location: Any) -> bool:
    return bool(location) and "://" not in str(location) and not str(location).startswith(("/", "~"))


def _as_place(value: Any) -> Mapping[str, Any]:
    if isinstance(value, str | os.PathLike):
        return {"path": os.fspath(value)}
    return value if isinstance(value, Mapping) else dict(value or {})


def _sources(raw: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Follow ``Job.sources``, which cannot be asked while a job has templates in it."""
    sections = [raw.get("nodes"), raw.get("edges"), raw.get("hierarchy"), raw.get("candidates")]
    for key in "relations", "tables":
        sections += raw[key].values() if isinstance(raw.get(key), Mapping) else ()
    for section in sections:
        place = _as_place(section)
        sections += filter(None, (place.get("through"), place.get("then")))
        yield place
