"""The `heedful` command, and how its failures reach the user."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from heedful.cli import checking, compare, evaluating, explore, models, predicting, serve
from heedful.cli.groups import with_groups
from heedful.errors import HeedfulError

_USER_ERROR, _BROKEN_PIPE = 2, 141

app = typer.Typer(
    help="Train, run and look inside small attention models on an ordinary CPU. Start with: heedful demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts faster, and usage errors never read a user's text as markup
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": models.demo,
    "check": checking.check,
    "train": models.train,
    "eval": evaluating.evaluate,
    "generate": predicting.generate,
    "tag": predicting.tag,
    "classify": predicting.classify,
    "translate": predicting.translate,
    "compare": compare.compare,
    "explore": explore.explore,
    "serve": serve.serve,
    "export": models.export,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(with_groups(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"heedful {version('heedful')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Always ends by raising SystemExit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="heedful")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again as it exits
        sys.exit(_BROKEN_PIPE)
    except HeedfulError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(_USER_ERROR)
