"""Peak memory of training on generated images that lie in S3.

python benchmarks/training_from_s3.py s3://BUCKET/PREFIX [--images 100000]

The standard AWS settings name the server. The images are uploaded first.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import run_polypflow
from validation import IMAGES_A_FOLDER, write_images

from polypflow.store.artifacts import open_store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("--images", type=int, default=100_000)
    options = parser.parse_args()

    def upload_part(first: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_images(Path(folder, "part"), first, IMAGES_A_FOLDER, (320, 256))
            open_store(options.address).upload(Path(folder, "part"), f"part{first}")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(upload_part, range(0, options.images, IMAGES_A_FOLDER)))
    # Few held-out images, since validating on 20,000 would take longer than the training itself.
    held_out = ["--set=splits.val_fraction=0.005", "--set=splits.test_fraction=0.005"]
    with tempfile.TemporaryDirectory() as workspace:
        run = run_polypflow(
            *("train", "detection", "--data", options.address, "--minutes", 0.5, *held_out),
            *("--set=training.validations=1", "--set=augmentation.start_size_fraction=1"),
            *("--workspace", workspace),
        )
    print(f"Peak: {run.peak_gb:.1f} GB. Steps: {run.document['seconds']}")


if __name__ == "__main__":
    main()
