"""Typed settings, from a TOML file and KEY=VALUE overrides. Unknown keys are refused."""

import difflib
import re
import tomllib
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, create_model, field_validator

from tastegraph.errors import UserError
from tastegraph.ingest.schema import INPUTS


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class File(Section):
    path: str | None = Field(None, description="A file or folder, absolute or inside INPUT")
    format: Literal["parquet", "csv", "tsv", "jsonl", "kdd"] | None = Field(
        None, description="For names that do not tell it"
    )
    encoding: str | None = Field(None, description="Of text files that are not UTF-8, such as `cp1252` or `utf-16`")
    header: str | None = Field(None, description="The columns of a file with no header, such as `user,item,plays`")
    separator: str | None = Field(None, description="One character, `tab` or `space`. Default: read from the header")
    time_format: str | None = Field(
        None, description="A pattern such as `dd/MM/yyyy` or `%d/%m/%Y`, or a [unit](input.md#times) such as `seconds`"
    )
    time_zone: str | None = Field(None, description="Of times with no offset, such as `Europe/London`. Default: UTC")
    ignore: list[str] = Field([], description="Headers that are not read, and do not stop the run")
    user_from_path: bool = Field(False, description="In a log with no user column, each directory or file is a user")

    @field_validator("separator")
    @classmethod
    def _parse_separator(cls, name: str | None) -> str | None:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(name or "", name)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n' or separator.isalnum()):
            raise ValueError("it must be one punctuation character, `tab` or `space`")
        return separator

    @field_validator("time_zone")
    @classmethod
    def _validate_time_zone(cls, name: str | None) -> str | None:
        if name is None or re.fullmatch(r"UTC|[-+](0\d|1[0-4]):[0-5]\d", name):
            return name
        if "/" not in name or name not in zoneinfo.available_timezones():
            raise ValueError("it must be a region such as Europe/London, or an offset such as +01:00")
        return name

    @field_validator("encoding")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError("no such encoding (try cp1252, latin-1 or utf-16)") from None
        return name


def _file_with_columns(name: str) -> Any:
    columns: dict[str, Any] = dict.fromkeys(INPUTS[name].configurable_columns, (str | None, None))
    model = create_model(f"{name.title()}File", __base__=File, __module__=__name__, **columns)
    globals()[model.__name__] = model  # so that settings can be pickled
    return model, model()


class InputRules(Section):
    level: Literal["item", "artist"] = Field("item", description="`artist` rolls a log of tracks up to artists")
    max_rejected: float = Field(0.05, ge=0, le=1, description="The share of an input's rows that may be bad")
    ignore: list[str] = Field(
        [], description="Files that are not read, and do not stop the run. `*` stands for any text"
    )

    def file(self, name: str) -> File:
        """The settings of one input, which also name its columns."""
        return getattr(self, name)


if TYPE_CHECKING:
    Input = InputRules
else:
    _files = {name: _file_with_columns(name) for name in INPUTS}
    Input = create_model("Input", __base__=InputRules, __module__=__name__, **_files)


class Plays(Section):
    min_ms: int = Field(30_000, ge=0, description="A play shorter than this is a skip")
    look_back_days: int | None = Field(
        None, ge=1, le=36_500, description="Count only the plays of the last so many days"
    )
    ever_heard: bool = Field(
        True, description="Read the plays before a look-back too, to keep their items out of lists"
    )
    half_life_days: float | None = Field(
        None, ge=0.1, description="For the recommenders, a play counts half after this many days. Default: never"
    )


class Ratings(Section):
    love_from: float | None = Field(None, description="The lowest rating that is love. Default: 80% of the scale's top")
    scale: tuple[float, float] | None = Field(
        None, description="The lowest and highest rating, such as `[1, 5]`. Default: decided from the ratings"
    )
    rank: int = Field(16, ge=1, le=256, description="Factors in the rating model")
    steps: int = Field(200, ge=1, le=10_000, description="Most gradient steps")
    sample: int = Field(200_000, ge=1, description="Most ratings held out, for early stopping and for the blend")
    time: bool = Field(True, description="Use the ratings' times")
    hierarchy: bool = Field(True, description="Use artists, albums and genres")

    @field_validator("scale", mode="before")
    @classmethod
    def _parse_scale(cls, value: Any) -> Any:
        """Also accept `1-5`, and a highest rating alone."""
        if not isinstance(value, str | int | float):
            return value
        match = re.fullmatch(r"(?:(-?\d+(?:\.\d+)?) *(?:-|\.\.|,|:|to) *)?(\d+(?:\.\d+)?)", str(value))
        if match is None:
            raise ValueError("it must be the lowest and highest rating, as in [1, 5]")
        return match[1] or 0, match[2]

    @field_validator("scale")
    @classmethod
    def _validate_scale(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale is not None and scale[0] >= scale[1]:
            raise ValueError("the lowest rating must come first, as in [1, 5]")
        return scale


class Squares(Section):
    candidates: int = Field(5, ge=1, le=1000, description="Without `pairs`: how many items to count for each user")
    most_raters: int = Field(5000, ge=1, description="An item keeps about this many raters in the models' features")


class Love(Section):
    against: Literal["unrated", "hated", "both"] = Field("both", description="What loved items are told apart from")
    sample: int = Field(100_000, ge=1, description="About how many pairs to train on")
    trees: int = Field(400, ge=1, le=100_000, description="Most boosting rounds")


class Associations(Section):
    top: int = Field(100, ge=1, le=100_000, description="Neighbours kept for each item")
    by: Literal["llr", "lift", "coplays"] = Field("llr", description="Their order")
    min_coplays: int = Field(1, ge=1, le=2**31 - 1, description="Fewest co-plays for a neighbour")
    top_pairs: int = Field(100, ge=1, le=100_000, description="Rows in `top_pairs`")


class Profiles(Section):
    genres_per_item: int = Field(5, ge=1, description="An item's plays are shared among this many top genres")
    min_taggers: int | None = Field(
        None, ge=1, description="Fewest people who must have used a tag. Default: 1% of taggers, at most 5"
    )
    not_genres: list[str] = Field([], description="More tags to leave out. `*` stands for any text")
    genres: list[str] = Field([], description="Tags that are genres, whatever the other rules say")
    aliases: dict[str, str] = Field({}, description="More spellings to merge: `spelling = genre`")
    default_rules: bool = Field(True, description="Use the built-in aliases and list of tags that are no genre")


class Als(Section):
    rank: int = Field(64, ge=1, le=1024, description="Factors for each user and item")
    iterations: int = Field(10, ge=1, le=1000, description="Sweeps over items and users")
    alpha: float | None = Field(
        None, gt=0, le=1e4, description="Confidence is 1 + alpha · ln(1 + plays). Default: what makes its mean 11"
    )
    regularization: float = Field(25.0, ge=0, le=1e9, description="The penalty on squared factors")
    steps: int = Field(3, ge=1, le=1024, description="Conjugate-gradient steps for each row in a sweep")


class Recommend(Section):
    model: Literal["blend", "als", "svd", "neighbours", "popular"] = Field("blend", description="What ranks the items")
    top: int = Field(25, ge=1, le=1000, description="Items in each list")
    per_artist: int = Field(3, ge=0, le=1000, description="Most tracks by one artist in a list. 0 is no cap")
    because: int = Field(3, ge=0, le=20, description="Most own items named as reasons")
    new_releases: int = Field(1, ge=0, le=200, description="The blend's last places for items with tags and no plays")
    long_tail: bool = Field(True, description="Also make the table `long_tail`")
    head: float = Field(
        0.5, gt=0, lt=1, description="`long_tail` leaves out the top items that have this share of listeners"
    )


class Svd(Section):
    rank: int | None = Field(None, ge=1, le=20_000, description="Singular values to keep. Default: 64")
    max_error: float | None = Field(
        None, gt=0, le=1, description="In place of a rank: the smallest with an error under this"
    )

    @field_validator("max_error")
    @classmethod
    def _alone(cls, value: float | None, others: ValidationInfo) -> float | None:
        if value is not None and others.data.get("rank") is not None:
            raise ValueError("svd.rank is set too, and only one of the two can hold")
        return value


class Social(Section):
    follows: int = Field(10, ge=1, le=200, description="People suggested to each user")
    paths: int = Field(10_000, ge=2, le=2**31 - 1, description="Listeners of a user's rarest items that are searched")
    feed: int = Field(25, ge=1, le=1000, description="Items in each user's feed")


class Neighbours(Section):
    top: int = Field(100, ge=1, le=10_000, description="Similar items that each played item votes for")


class Rp3beta(Section):
    alpha: float = Field(0.6, ge=0, le=2, description="A step of the walk has its chance to this power")
    beta: float = Field(0.3, ge=0, le=2, description="An item's score is divided by its listeners to this power")
    top: int = Field(100, ge=1, le=10_000, description="Items that each played item votes for")


class UserNeighbours(Section):
    top: int = Field(200, ge=1, le=10_000, description="Similar listeners who vote for a user's items")
    paths: int = Field(10_000, ge=2, le=2**31 - 1, description="Listeners of a user's rarest items that are searched")


class Tune(Section):
    trials: int = Field(14, ge=0, le=1000, description="Most changes of the single models' settings that are tried")
    pairs: int = Field(2_000_000, ge=1000, description="Most user–item pairs in the sample of users that is tuned on")
    users: int = Field(20_000, ge=1, description="About how many users' candidates train the ranker")
    trees: int = Field(200, ge=1, le=10_000, description="The ranker's boosting rounds")


class Evaluate(Section):
    split: Literal["auto", "time", "random"] = Field(
        "auto", description="How plays are hidden, unless there is a test file. `auto`: by time if the log allows"
    )
    share: float = Field(0.2, gt=0, le=0.9, description="The share of user–item pairs that is hidden")
    k: int = Field(20, ge=1, le=1000, description="The length of the lists that are scored")
    users: int = Field(30_000, ge=1, description="About the most users who are scored")


class Audiences(Section):
    min_people: int = Field(20, ge=1, le=2**31 - 1, description="Fewest people in a published cell")
    round_to: int = Field(10, ge=1, description="Counts of people are rounded to a multiple of this")
    top: int = Field(25, ge=1, le=1000, description="Other artists kept for each artist")


class Publish(Section):
    min_share: float = Field(
        0.5, ge=0, le=1, description="A run needs this share of the published run's user–item pairs. 0 insists"
    )
    keep_runs: int | None = Field(None, ge=1, description="Delete finished runs but the newest so many. Default: none")
    keep_days: float | None = Field(None, ge=0, description="Delete runs that are older than this. Default: none")
    erasure_days: float = Field(30, ge=0, le=36_500, description="Delete a run this long after a user in it is erased")


class Memory(Section):
    block_mb: float = Field(16, gt=0, le=512, description="The size of a block of the matrix")
    task_mb: float = Field(2048, gt=0, description="What one Python task may hold")
    schedule: Literal["auto", "task", "stages"] = Field(
        "auto", description="Sweeps run in one task, or a Spark stage each. `auto`: one task if all fits `task_mb`"
    )


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds everything that is random")
    input: Input = Input()
    plays: Plays = Plays()
    ratings: Ratings = Ratings()
    associations: Associations = Associations()
    profiles: Profiles = Profiles()
    als: Als = Als()
    svd: Svd = Svd()
    neighbours: Neighbours = Neighbours()
    rp3beta: Rp3beta = Rp3beta()
    user_neighbours: UserNeighbours = UserNeighbours()
    tune: Tune = Tune()
    evaluate: Evaluate = Evaluate()
    squares: Squares = Squares()
    love: Love = Love()
    recommend: Recommend = Recommend()
    social: Social = Social()
    audiences: Audiences = Audiences()
    publish: Publish = Publish()
    memory: Memory = Memory()

    def changed(self, values: Mapping[str, Any]) -> Settings:
        """With other values for some settings, by dotted name."""
        return load(None, {**self.assignments(), **values})

    def assignments(self) -> dict[str, Any]:
        """The settings that the user set, by dotted name."""
        given = self.model_dump(exclude_unset=True, exclude_none=True)
        return {".".join(path): value for path, value in _flatten(given)}


def load(file: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Settings from a TOML file, then from `overrides`, whose keys may be dotted (`als.rank`) or nested."""
    tree = _read_toml(Path(file)) if file else {}
    for key, value in _flatten(overrides or {}):
        _assign(tree, key, value)
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise UserError(_explain(error.errors()[0])) from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE pairs. A value in brackets, braces or quotes is TOML. Any other takes its setting's type."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UserError(f"--set {assignment} has no value. Write KEY=VALUE, as in --set als.rank=32.")
        try:
            overrides[key] = tomllib.loads(f"v = {value}")["v"] if value[:1] in ("[", "{", '"') else value
        except tomllib.TOMLDecodeError:
            raise UserError(f'--set {assignment} is not valid TOML. Write a list as \'{key}=["a", "b"]\'.') from None
    return overrides


def fields(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every setting's dotted name, with its pydantic field."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The settings file {path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"The settings file {path} is not valid TOML: {error}.") from None


def _flatten(tree: Mapping[str, Any], prefix: Sequence[str] = ()) -> Iterator[tuple[list[str], Any]]:
    for key, value in tree.items():
        path = [*prefix, *key.split(".")]
        if isinstance(value, Mapping) and path != ["profiles", "aliases"]:
            yield from _flatten(value, path)
        else:
            yield path, value


def _assign(tree: dict[str, Any], path: list[str], value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(tree.get(name), dict):
            tree[name] = {}
        tree = tree[name]
    tree[path[-1]] = value


def _explain(error: Mapping[str, Any]) -> str:
    key, given = ".".join(map(str, error["loc"])), error["input"]
    if error["type"] == "extra_forbidden":
        key = ".".join([key, *next(_flatten(given), ([], None))[0]]) if isinstance(given, dict) else key
        close = difflib.get_close_matches(key, [name for name, _ in fields()], n=1)
        return f"There is no setting {key}. " + (f"Did you mean {close[0]}?" if close else "See docs/settings.md.")
    if error["type"] == "model_type":
        example = next(name for name, _ in fields() if name.startswith(f"{key}."))
        return f"{key} is a group of settings, not one. Set a member, such as {example}."
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"The setting {key} cannot be {given!r}: {reason}."
