"""The `polypflow` command. Each command imports its libraries when it runs, so help is quick."""

import sys

import typer

from polypflow.cli.validate import validate
from polypflow.errors import PolypflowError

app = typer.Typer(
    help="Colonoscopy images and videos to validated, served polyp models. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(validate)


def main() -> None:
    try:
        app()
    except PolypflowError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
