"""`polypflow serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from polypflow import progress
from polypflow.cli import options
from polypflow.cli.display import console, show


def serve(
    models: options.ModelsOption = None,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in POLYPFLOW_API_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A YAML file of settings.")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="Change a setting: limits.streams=8.")
    ] = None,
    dashboard: options.DashboardOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Serve the champions and the review page, until Ctrl-C."""
    from polypflow.recipes import load_recipe
    from polypflow.serving.server import serving
    from polypflow.serving.settings import Settings
    from polypflow.workspace import Workspace

    settings = load_recipe(Settings, config, overrides or ())
    console(stderr=True).print("Starting ...")
    with (
        suppress(KeyboardInterrupt),
        progress.listening(lambda event: console(stderr=True).print(event.label)),
        serving(Workspace.at(root), models or (), settings, host, port, dashboard) as address,
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # After Ray has set its own.
        lines = [
            f"Serving on {address}",
            f"Open it in a browser, or try: curl -F file=@IMAGE {address}/v1/detect",
        ]
        show(as_json, {"address": address}, lines)
        signal.pause()
