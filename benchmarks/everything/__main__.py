"""Every command and route on a small and a tenfold input, each beside a floor.

PYTHONPATH=benchmarks:tests python -m everything FOLDER [--parts ...]

It prints a Markdown table. The parts after `training` use the models that it leaves in FOLDER.
"""

import argparse
from pathlib import Path

from everything import commands, routes, upkeep
from everything.inputs import Inputs
from everything.table import HEADER

PARTS = {
    "training": commands.training,
    "studies": commands.studies,
    "inference": commands.inference,
    "routes": routes.routes,
    "registry": upkeep.registry,
    "cluster": upkeep.cluster,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=lambda text: Path(text).resolve())
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
options = parser.parse_args()
print(HEADER)
for part in options.parts:
    PARTS[part](Inputs(options.folder))
