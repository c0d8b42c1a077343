"""`polypflow pipeline`."""

from pathlib import Path
from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import show

app = typer.Typer(help="The pipeline on Kubeflow.", no_args_is_help=True)


@app.command("compile")
def compile_pipeline(
    output: Annotated[Path, typer.Option(help="The YAML file to write.")] = Path("pipeline.yaml"),
    as_json: options.JsonOption = False,
) -> None:
    """Write the training pipeline as KFP's YAML. POLYPFLOW_IMAGE names the components' image."""
    from kfp.compiler import Compiler

    from polypflow.files import atomic
    from polypflow.pipelines.training import training_pipeline

    if output.suffix not in (".yaml", ".yml"):
        raise typer.BadParameter("The name must end in .yaml.", param_hint="--output")
    with atomic(output) as draft:
        Compiler().compile(training_pipeline, str(draft))
    show(as_json, {"pipeline": str(output)}, [f"Wrote {output}."])
