"""A run as the user asked for it, checked as far as is possible without Spark."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from tastegraph.errors import UserError
from tastegraph.records import safe_run_id
from tastegraph.settings import Settings


@dataclass(frozen=True)
class Request:
    input: str
    output: str
    settings: Settings
    run_id: str
    until: datetime | None

    @classmethod
    def of(cls, input: Any, output: Any, settings: Settings, run_id: str | None, until: str | date | None) -> Request:
        if not str(input) or not str(output):
            raise UserError("INPUT and OUTPUT cannot be empty. Name a file or folder for each.")
        run_id = new_run_id() if run_id is None else safe_run_id(run_id)
        return cls(str(input), str(output), settings, run_id, None if until is None else instant(until))


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(2)}"


def instant(given: str | date) -> datetime:
    try:
        if re.fullmatch(r"\d{9,10}", str(given)):
            return datetime.fromtimestamp(int(str(given)), UTC)
        moment = datetime.fromisoformat(str(given))
    except ValueError:
        raise UserError(f"--until {given} is not a time. Write it as 2024-03-01 or 2024-03-01T12:00:00Z.") from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
