"""Which pictures a model has seen, kept in its bundle as hashes, so that no test reuses one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polypflow.data.duplicates import find_matches
from polypflow.data.manifest import Sample
from polypflow.store.bundles import Bundle
from polypflow.workspace import Workspace

SEEN_FILE = "seen.parquet"


def record_seen(samples: Sequence[Sample], workspace: Workspace, folder: Path) -> None:
    """Validation pictures count too: weights and thresholds were chosen on them.

    So do the gate's, on which champions are chosen, for every test but the gate's own.
    """
    seen = [sample for sample in samples if sample.split != "test"]
    columns = {
        "content_hash": pa.array([sample.content_hash for sample in seen], pa.string()),
        "fingerprint": pa.array([sample.fingerprint for sample in seen], pa.binary()),
        "patient": pa.array([_patient(sample, workspace) for sample in seen], pa.string()),
        "at_gate": pa.array([sample.split == "gate" for sample in seen], pa.bool_()),
    }
    pq.write_table(pa.table(columns), folder / SEEN_FILE)


def were_seen(
    samples: Sequence[Sample], bundle: Bundle, workspace: Workspace, *, at_gate: bool = False
) -> np.ndarray:
    """Whether the model saw each sample, a near-copy, or its patient, sequence or lesion."""
    seen = _read(bundle, learned_only=at_gate)
    hashes, patients = set(seen["content_hash"]), set(seen["patient"]) - {None}
    copies = find_matches([sample.fingerprint for sample in samples], seen["fingerprint"])
    groups = {
        sample.group
        for sample, is_copy in zip(samples, copies, strict=True)
        if is_copy or sample.content_hash in hashes or _patient(sample, workspace) in patients
    }
    return np.array([sample.group in groups for sample in samples], bool)


def has_seen_patient(bundle: Bundle, patient: str, workspace: Workspace) -> bool:
    """In training or validation."""
    return workspace.pseudonym(patient) in _read(bundle, learned_only=True)["patient"]


def _read(bundle: Bundle, *, learned_only: bool) -> dict[str, list]:
    filters = [("at_gate", "==", False)] if learned_only else None
    return pq.read_table(bundle.folder / SEEN_FILE, filters=filters).to_pydict()


def _patient(sample: Sample, workspace: Workspace) -> str | None:
    return workspace.pseudonym(sample.patient) if sample.patient else None
