"""The entry point: the commands, and the process around them."""

import importlib.metadata
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NoReturn

import typer

from robustframe.cli.commands import accept, audit, demo, history, run, scan, warm
from robustframe.cli.exits import Exit, command
from robustframe.cli.signals import stoppable
from robustframe.cli.terminal import alert, outlast_readers, print_json
from robustframe.redaction import redact, remember_secrets


class _Command(typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that is given twice, typer would silently drop the first value."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(f"{option.opts[0]} takes one value, and was given {count} times.")
        return super().parse_args(ctx, args)


app = typer.Typer(add_completion=False, no_args_is_help=True)
_COMMANDS: list[Callable[..., Exit]] = [
    demo.demo,
    scan.scan,
    audit.audit,
    run.run,
    accept.accept,
    history.history,
    warm.warm,
]
for function in _COMMANDS:
    app.command(cls=_Command)(command(function))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"robustframe {importlib.metadata.version('robustframe')}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the wrong numbers in a table, with a robust regression in every group."""


def execute(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit code."""
    for argument in arguments:
        remember_secrets(argument)
    try:
        # With the arguments given, typer does not expand a glob on Windows.
        code = typer.main.get_command(app).main(list(arguments), "robustframe", standalone_mode=False)
    except Exception as error:
        # A wrong call. typer would quote the arguments, and the class of its error depends on its version.
        if not hasattr(error, "format_message"):
            raise
        if message := redact(error.format_message()):
            alert(f"robustframe: {message} See --help.")
        if "--json" in arguments:
            print_json({"status": "error", "error": message})
        return Exit.WRONG_INPUT
    return int(code or Exit.OK)


def main() -> NoReturn:
    outlast_readers()
    with stoppable():
        sys.exit(execute(sys.argv[1:]))
