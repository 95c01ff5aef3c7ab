"""Identifies what a run reads, so that a resumed run knows whether its input has changed."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from tastegraph.ingest.filesystem import InputStorage
from tastegraph.ingest.schema import DENY_LISTS
from tastegraph.ingest.sources import Source

MAX_HASHED_BYTES = 16 << 20
MAX_HASHED_FILES = 100
"""An input within both limits is fingerprinted by its content, and a larger one by its files' sizes and times."""


def compute_fingerprint(storage: InputStorage, sources: Mapping[str, Source]) -> str:
    parts: list[object] = []
    for source in sources.values():
        is_small = len(source.files) <= MAX_HASHED_FILES and sum(file.size for file in source.files) <= MAX_HASHED_BYTES
        if is_small or source.name in DENY_LISTS:
            paths = sorted({file.archive or file.path for file in source.files})
            parts.append([storage.hash_content(path) for path in paths])
            source = replace(source, files=tuple(replace(file, modified=0) for file in source.files))
        parts.append(replace(source, directory_users=dict(sorted(source.directory_users.items()))))
    return hashlib.sha256(repr(parts).encode()).hexdigest()
