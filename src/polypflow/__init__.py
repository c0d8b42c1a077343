"""Colonoscopy images and videos to validated, served polyp models."""

import os

__version__ = "0.1.0"

# The libraries read these at import, so they are set before any module of ours can import one.
os.environ.update(
    YOLO_OFFLINE="true",
    YOLO_AUTOINSTALL="false",
    NO_ALBUMENTATIONS_UPDATE="1",
    GX_ANALYTICS_ENABLED="false",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="nowhere",  # Its dashboard would report that reports are off.
    OPENVINO_TELEMETRY_OPTOUT="1",
    NNCF_CI="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
    NO_GCE_CHECK="true",
)
# A default only: on EC2, an instance role is a user's way to reach their own bucket.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
