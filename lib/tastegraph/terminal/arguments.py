"""Arguments and options that several commands take."""

from enum import StrEnum
from typing import Annotated

import typer


class Order(StrEnum):
    llr = "llr"
    lift = "lift"
    coplays = "coplays"


Input = Annotated[str, typer.Argument(metavar="INPUT", help="A file of plays, or a folder of inputs")]
Output = Annotated[str, typer.Argument(metavar="OUTPUT", help="The folder of published tables")]
Item = Annotated[str, typer.Argument(metavar="ITEM", help="A name or an id; id:311 insists on the id")]
User = Annotated[str, typer.Argument(metavar="USER", help="A user's id")]
Conf = Annotated[str | None, typer.Option(metavar="FILE.toml", help="A settings file")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting; may be repeated")]
RunId = Annotated[str | None, typer.Option(metavar="ID", help="Names the run. The same id resumes it")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="End the history before this time (UTC)")]
Run = Annotated[str | None, typer.Option("--run", metavar="ID", help="Ask this run, not the published one")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON")]
Values = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="May be repeated")]
Top = Annotated[int | None, typer.Option(min=1, metavar="N", help="How many rows")]
