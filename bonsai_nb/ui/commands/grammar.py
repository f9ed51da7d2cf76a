"""Turns words into a command with its arguments. Parsing runs nothing."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import click

from bonsai_nb.ui.commands.front_end import FrontEnd

T = TypeVar("T")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@dataclass(frozen=True)
class Showing:
    """The options that are the presenter's business, which no command sees."""

    as_json: bool = False
    quiet: bool = False
    verbose: bool = False
    no_color: bool = False


@dataclass(frozen=True)
class Invocation:
    run: Callable[[FrontEnd], object]
    showing: Showing = Showing()


class Subcommand(click.Command):
    """Its function takes the front end, then the options, and is called only by `Invocation.run`."""

    def invoke(self, ctx: click.Context) -> Invocation:
        assert self.callback
        given = dict(ctx.params)
        showing = {field.name: bool(given.pop(field.name, False)) for field in fields(Showing)}
        return Invocation(functools.partial(self.callback, **given), Showing(**showing))


class WithCommand(Subcommand):
    """Everything after `--` is the option `command`, and never a path or an option of ours."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.params["command"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def with_options(*options: Any) -> Callable[[Callable[..., T]], Callable[..., T]]:
    def add(command: Callable[..., T]) -> Callable[..., T]:
        for option in reversed(options):
            command = option(command)
        return command

    return add
