"""The `polypflow` command. Each command imports its libraries when it runs, so help is quick."""

import sys

import typer

from polypflow.cli import data, models, pipeline, runs
from polypflow.cli.ablate import ablate
from polypflow.cli.analyze import analyze
from polypflow.cli.doctor import doctor
from polypflow.cli.evaluate import evaluate
from polypflow.cli.label import label
from polypflow.cli.predict import predict
from polypflow.cli.serve import serve
from polypflow.cli.train import demo, train
from polypflow.cli.validate import validate
from polypflow.compute.collector import start_and_end_quickly
from polypflow.errors import PolypflowError, explaining_a_full_disk

app = typer.Typer(
    help="Colonoscopy images and videos to validated, served polyp models. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, validate, train, evaluate, predict, analyze, label, ablate, serve, doctor):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(runs.app, name="runs")
app.add_typer(pipeline.app, name="pipeline")
app.add_typer(models.app, name="models")


def main() -> None:
    start_and_end_quickly()
    try:
        with explaining_a_full_disk():
            app()
    except PolypflowError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
