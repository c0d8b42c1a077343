"""`polypflow serve`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import console, show


def serve(
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="TASK:VERSION or a bundle folder, in place of the champion."),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Serve the champions over HTTP, on loopback, until Ctrl-C."""
    from polypflow.serving.server import bundles_to_serve, serving
    from polypflow.workspace import Workspace

    workspace = Workspace.at(root)
    bundles = bundles_to_serve(workspace, models or [])
    names = [bundle.name for bundle in bundles]
    console(stderr=True).print(f"Starting {', '.join(names)} ...")
    with suppress(KeyboardInterrupt), serving(bundles, port, workspace.root / "logs") as address:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # After Ray has set its own.
        lines = [f"Serving on {address}", f"Try: curl -F file=@IMAGE {address}/v1/detect"]
        show(as_json, {"address": address, "models": names}, lines)
        signal.pause()
