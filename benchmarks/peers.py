"""Ultralytics with a bundle's YOLOv8n weights, as its users would run it.

python benchmarks/peers.py track MODEL VIDEO TRACKER    or    serve MODEL PORT
"""

import sys
import threading
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import yaml
from common import DATA, KVASIR, YOLOV8N, prepare_peer, train_champion, use_all_cores

SIZE = 320


def yolov8n(folder: Path) -> Path:
    """The bundle whose weights both sides get, in int8 as the peer's export is."""
    if not (link := folder / "yolov8n-int8").exists():
        options = ["--recipe", YOLOV8N, "--set=training.epochs=8", "--set=export.max_int8_loss=1"]
        run = train_champion("detection", *KVASIR, *options, workspace=folder / "yolov8n")
        link.symlink_to(run.document["bundle"])
    return link.resolve()


def write_checkpoint(bundle_folder: Path, folder: Path) -> Path:
    prepare_peer(folder)
    import torch
    from safetensors.torch import load_file
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    weights = load_file(bundle_folder / "weights.safetensors")
    network.load_state_dict({key.removeprefix("network."): one for key, one in weights.items()})
    torch.save({"model": network, "train_args": {"imgsz": SIZE}}, folder / "peer.pt")
    return folder / "peer.pt"


def write_export(checkpoint: Path) -> Path:
    """Ultralytics' own int8 OpenVINO export."""
    from torch.jit._trace import trace
    from ultralytics import YOLO

    folder = checkpoint.parent
    if not (exported := folder / "peer_int8_openvino_model").exists():
        (images := folder / "calibration/images").mkdir(parents=True, exist_ok=True)
        for file in sorted((DATA / "Kvasir-SEG/images").iterdir())[:100]:
            (images / file.name).write_bytes(file.read_bytes())
        layout = {
            "path": str(images.parent),
            "train": "images",
            "val": "images",
            "names": ["polyp"],
        }
        (listing := folder / "data.yaml").write_text(yaml.safe_dump(layout))
        # It calls TorchScript's tracer by a public name that PyTorch has withdrawn.
        with patch("torch.jit.trace", trace, create=True):
            YOLO(checkpoint).export(format="openvino", quantize=8, imgsz=SIZE, data=listing)
    return exported


def track(model: str, video: str, tracker: str) -> None:
    from ultralytics import YOLO

    peer = YOLO(model, task="detect")
    peer.add_callback("on_predict_start", use_all_cores)
    print(
        sum(1 for _ in peer.track(video, imgsz=SIZE, stream=True, tracker=tracker, verbose=False))
    )


def serve(model: str, port: str) -> None:
    import uvicorn
    from fastapi import Body, FastAPI
    from ultralytics import YOLO

    app, peer, lock = FastAPI(), YOLO(model, task="detect"), threading.Lock()
    peer.add_callback("on_predict_start", use_all_cores)

    @app.post("/v1/detect")
    def detect(content: bytes = Body(media_type="application/octet-stream")) -> list[list[float]]:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
        with lock:  # Decoding runs in parallel; a YOLO object must not.
            return peer.predict(image, imgsz=SIZE, verbose=False)[0].boxes.data.tolist()

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error")


if __name__ == "__main__":
    prepare_peer(Path(sys.argv[2]).parent)
    {"track": track, "serve": serve}[sys.argv[1]](*sys.argv[2:])
