"""On PYTHONPATH, this brings about $FAULT at the first write whose "STEP PATH" fits $FAULT_AT."""

import mmap
import os
import re
import signal
import sys
from itertools import pairwise
from pathlib import Path

COMMAND = int(os.environ.setdefault("FAULT_COMMAND", str(os.getpid())))
STEP = dict(pairwise(sys.orig_argv)).get("--function_to_execute", "other")
SPOT, FILLER = re.compile(os.environ["FAULT_AT"]), os.environ["FAULT_FILE"]


def watch(event, details):
    if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
        path = details[0]
    elif event in ("os.rename", "os.link"):
        path = details[1]
    else:
        return
    if not SPOT.match(f"{STEP} {path}") or os.access(FILLER, os.F_OK):
        return
    filler = os.open(FILLER, os.O_CREAT | os.O_WRONLY)
    if os.environ["FAULT"] == "kill":
        os.kill(COMMAND, signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    with max(Path(FILLER).parent.glob("*/runs/*/pipeline.log")).open("ab") as log:
        log.write(b" " * (-log.tell() % mmap.PAGESIZE))  # Or its last page would still have room.
    try:
        while os.write(filler, bytes(2**20)):
            pass
    except OSError:
        os.close(filler)


sys.addaudithook(watch)
