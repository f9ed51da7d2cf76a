"""What the commands share."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from bonsai_nb.core.config import remember_trust
from bonsai_nb.core.errors import ConsentError
from bonsai_nb.ui.progress import download

T = TypeVar("T")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


class WithCommand(click.Command):
    """Everything after `--` is the check's command, and never a path or an option of ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def asking(work: Callable[[], T], may_download: bool = False) -> T:
    """Asks the user where there is one; otherwise the error names the option that says yes."""
    while True:
        try:
            return work()
        except ConsentError as error:
            is_given = may_download and error.kind == "download"
            if not is_given and not (
                sys.stdin.isatty() and click.confirm(error.question, err=True)
            ):
                raise
            (download if error.kind == "download" else remember_trust)(error.subject)
