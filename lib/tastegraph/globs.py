"""Paths that Spark's readers do not take for patterns. This module needs no Spark."""

import re


def literal(path: str) -> str:
    return re.sub(r"([\\{}\[\]*?])", r"\\\1", path)
