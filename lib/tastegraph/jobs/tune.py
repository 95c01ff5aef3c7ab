"""The single models' settings and the blend's ranker, chosen on inner splits of what `evaluate` does not hide."""

from itertools import groupby

from tastegraph.blending.training import Tuned
from tastegraph.blocks.matrix import Matrix
from tastegraph.context import Context
from tastegraph.evaluation.splits import Split, cut_day
from tastegraph.log import Log
from tastegraph.models.tuning import tuned_in, tuning_cells
from tastegraph.settings import Settings

FILE = "tuned.toml"


def tune(log: Log, settings: Settings | None = None, matrix: Matrix | None = None) -> Tuned:
    """From all of a log. `matrix` saves building it again."""
    settings = settings or Settings()
    if matrix is None:
        log = log.prepare()
        matrix = Matrix(log.cells(settings).localCheckpoint(), settings.memory)
    by_time = cut_day(log, settings.evaluate) is not None
    return tuned_in(tuning_cells(matrix, log, settings, by_time))


def as_toml(tuned: Tuned) -> str:
    lines = ["# Chosen on validation data. Give this file to --conf, and these settings are not tuned again."]
    for section, keys in groupby(tuned.settings, lambda key: key.partition(".")[0]):
        lines += ["", f"[{section}]", *(f"{key.partition('.')[2]} = {tuned.settings[key]}" for key in keys)]
    return "\n".join(lines) + "\n"


def split_of(context: Context, settings: Settings) -> Split:
    users, scale = context.records["ingest"].summary["users"], context.scale
    return Split.of(Log.of(context.optional), settings, users, context.optional("test"), scale and scale.love_from)


def known_cells(context: Context, split: Split) -> Matrix:
    """The Matrix of a split's known rows, stored for the next job."""
    settings = context.settings.changed({"plays": context.settings_of("ingest").plays.model_dump()})
    return Matrix(context.save_cells("known", split.known.cells(settings, context.matrix.entries)), settings.memory)


def run(context: Context) -> None:
    split = split_of(context, context.settings)
    matrix = known_cells(context, split)
    tuned = tuned_in(context.save_cells("tuned", tuning_cells(matrix, split.known, context.settings, split.by_time)))
    context.save_file(FILE, as_toml(tuned))
    context.summarise(model=tuned.model, chosen=tuned.settings, validation_ndcg=tuned.ndcg, trials=tuned.trials)
    if tuned.why:
        context.note(f"The blend falls back to {tuned.model}, as {tuned.why}.")
