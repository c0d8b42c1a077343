"""How a function becomes one of our components."""

import os
from collections.abc import Callable
from typing import Any

from kfp import dsl

import polypflow

IMAGE = os.environ.get("POLYPFLOW_IMAGE", f"polypflow:{polypflow.__version__}")


def component(function: Callable[..., object]) -> Any:
    """It runs in an image that holds polypflow, and installs nothing.

    KFP's previews would import PyTorch into each step, and could show patients' rows in its UI.
    """
    return dsl.component(
        function, base_image=IMAGE, install_kfp_package=False, artifact_previews=False
    )
