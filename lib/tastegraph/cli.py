"""The `tastegraph` command and the spark-submit launchers. Commands import what they need, to start quickly."""

import io
import os
import sys
from typing import Annotated, Any

import typer

import tastegraph
from tastegraph.errors import ExecutionError, UserError
from tastegraph.terminal import questions
from tastegraph.terminal.arguments import Conf, Input, Json, Output, RunId, Set, Until
from tastegraph.terminal.tables import say, show

OPTIONS: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False}
app = typer.Typer(
    help="Related artists, genre profiles and recommendations from listening logs.", no_args_is_help=True, **OPTIONS
)


@app.command()
def demo(output: Output, set_: Set = None) -> None:
    """Generate a small listening log and run everything on it."""
    from tastegraph.demo import run_demo
    from tastegraph.settings import parse_assignments
    from tastegraph.terminal.progress import Lines, summarise

    with Lines() as progress:
        manifest = run_demo(output, parse_assignments(set_ or []), progress)
    summarise(manifest, output)


@app.command()
def run(
    input: Input,
    output: Output,
    conf: Conf = None,
    set_: Set = None,
    only: Annotated[str | None, typer.Option(metavar="JOB,JOB", help="These jobs, and those that they need")] = None,
    run_id: RunId = None,
    until: Until = None,
    publish: Annotated[bool, typer.Option(help="Without it, the run waits for `tastegraph publish`")] = True,
    master: Annotated[str | None, typer.Option(metavar="URL", help="Spark's master. Default: this machine")] = None,
) -> None:
    """Build the tables from INPUT and publish them in OUTPUT."""
    from tastegraph.settings import parse_assignments
    from tastegraph.terminal.progress import Lines, summarise

    options: dict[str, Any] = {"conf": conf, "only": only, "run_id": run_id, "until": until, "master": master}
    options["publish"] = publish
    with Lines() as progress:
        manifest = tastegraph.run(input, output, settings=parse_assignments(set_ or []), progress=progress, **options)
    summarise(manifest, output)


@app.command()
def check(input: Input, conf: Conf = None, set_: Set = None, until: Until = None, json: Json = False) -> None:
    """Show what a run would read from INPUT, and how much work that is."""
    from tastegraph.settings import parse_assignments
    from tastegraph.terminal.inputs import findings

    found = tastegraph.check(input, settings=parse_assignments(set_ or []), conf=conf, until=until)
    questions.print_answer(found, findings, json)
    if found["faults"]:
        raise UserError(" ".join(found["faults"]))


@app.command()
def publish(
    output: Output,
    run_id: Annotated[str | None, typer.Option(metavar="ID", help="A finished run, new or old")] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Despite lost rows, an erased user, a blocked item or a damaged latest.json"),
    ] = False,
) -> None:
    """Publish a run that was left unpublished, or roll back to an older one."""
    from tastegraph.terminal.progress import summarise

    summarise(tastegraph.publish(output, run_id, force=force), output)


@app.command()
def sample(
    input: Input,
    dest: Annotated[str, typer.Argument(metavar="DEST", help="A new folder, which is then a valid INPUT")],
    users: Annotated[int, typer.Option(min=1, max=2**31 - 1, metavar="N", help="How many users")],
    min_items: Annotated[int, typer.Option(min=1, metavar="N", help="Only users with this many items")] = 1,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same as --set seed=N")] = None,
    conf: Conf = None,
    set_: Set = None,
) -> None:
    """Copy some users' rows, with their metadata, for development."""
    from tastegraph.settings import parse_assignments

    settings = parse_assignments(set_ or []) | ({} if seed is None else {"seed": seed})
    rows = tastegraph.sample(input, dest, users, min_items=min_items, settings=settings, conf=conf)
    show(({"input": name, "rows": count} for name, count in rows.items()), ["input", "rows"], f"Wrote {dest}")


app.add_typer(questions.app)


def launch(job: str) -> None:
    """The whole of a launcher in jobs/: one job, or `run` for all."""

    def alone(
        input: Input,
        output: Output,
        run_id: Annotated[str, typer.Option(metavar="ID", help="The same for every job of a run")],
        conf: Conf = None,
        set_: Set = None,
        until: Until = None,
    ) -> None:
        """Run one job of a run."""
        from tastegraph.request import Request
        from tastegraph.runner import run_alone
        from tastegraph.settings import load, parse_assignments
        from tastegraph.terminal.progress import Lines, summarise

        request = Request.of(input, output, load(conf, parse_assignments(set_ or [])), run_id, until)
        with Lines() as progress:
            manifest = run_alone(job, request, progress=progress)
        if manifest:
            summarise(manifest, output)

    launcher = typer.Typer(**OPTIONS)
    launcher.command()(run if job == "run" else alone)
    main(launcher)


class _WithoutPandas:
    """Arrow imports pandas if it can. Questions do not use it, and would spend a third of their time on that."""

    def find_spec(self, name: str, *where: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def main(command: typer.Typer = app) -> None:
    """Exit with 0 when done, 2 for the user's mistake, and 1 for anything else."""
    if command is app and not {"check", "demo", "publish", "run", "sample"} & set(sys.argv[1:2]):
        sys.meta_path.insert(0, _WithoutPandas())
    else:
        from tastegraph import session

        session.ONE_RUN = True
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except UserError as error:
        say(f"Error: {error}", "red", stderr=True)
        sys.exit(2)
    except ExecutionError as error:
        say(f"Error: {error}", "red", stderr=True)
        sys.last_value = error  # As for an uncaught exception, so that Spark's log is kept and named at exit.
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
