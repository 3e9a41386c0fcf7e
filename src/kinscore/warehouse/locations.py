"""Where data lives, and how to name the place without giving away a credential."""

import re

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# Left uncompiled, as every parse of a DAG imports this and few have an error to redact.
_SECRETS = [
    (r"://(?:[^\s/'\"@:]*:[^\s'\"]*|[^\s/'\"]*)@", "://***@"),
    (r"(://[^\s'\"?]*)\?[^\s'\"=]*=[^\s'\"]*", r"\1?***"),
    (r"(?i)(password|secret|token|api_?key|access_key)=[^\s'\"&;]+", r"\1=***"),
]


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_s3(location: str) -> bool:
    return location.startswith(("s3://", "s3a://"))


def redact(text: str) -> str:
    """Mask the logins and query strings of any URLs in a text, and settings such as ``password=…``."""
    for pattern, mask in _SECRETS:
        text = re.sub(pattern, mask, text)
    return text
