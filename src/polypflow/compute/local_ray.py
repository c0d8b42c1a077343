"""The command's own Ray."""

import os

FOLDER_VARIABLE = "POLYPFLOW_RAY"


def has_ray() -> bool:
    return FOLDER_VARIABLE in os.environ


def connect() -> None:
    raise NotImplementedError
