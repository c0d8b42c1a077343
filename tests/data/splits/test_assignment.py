from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.manifest import SPLITS
from polypflow.data.splits.assignment import assign_splits, preview_splits
from polypflow.data.splits.groups import with_groups
from polypflow.data.splits.ledger import SplitLedger
from polypflow.errors import InputError
from polypflow.workspace import Workspace
from support.labelled import outcomes, sample, snapshot_of


def assign(samples, workspace, duplicates=(), **options):
    kept, findings = assign_splits(with_groups(samples, duplicates), workspace, **options)
    return {Path(one.name).stem: one.split for one in kept}, outcomes(findings)


def stored(workspace):
    return {path.name: path.read_text() for path in Path(workspace.artifacts).rglob("*.json")}


def test_each_class_comes_near_the_fractions(workspace):
    samples = [sample(n, presence="polyp" if n < 100 else "none") for n in range(120)]
    splits, _ = assign(samples, workspace)
    counts = Counter((int(name) < 100, split) for name, split in splits.items())
    assert [counts[True, split] for split in SPLITS] == [70, 20, 10]
    assert [counts[False, split] for split in SPLITS] == [14, 4, 2]


@pytest.mark.parametrize("seed", range(5))
def test_three_uneven_sequences_reach_all_three_splits(workspace, seed):
    frames = [
        sample(f"{length}-{n}", presence="none", sequence=str(length))
        for length in (1, 5, 200)
        for n in range(length)
    ]
    splits, _ = assign([*frames, *map(sample, "abc")], workspace, seed=seed)
    assert {splits[name] for name in "abc"} == set(SPLITS)
    assert {splits[f"{length}-0"] for length in (1, 5, 200)} == set(SPLITS)


def test_assignments_outlast_renaming_new_data_and_another_seed(workspace):
    samples = [sample(n) for n in range(40)]
    before, _ = assign(samples, workspace)
    pages = stored(workspace)
    moved = [
        replace(one, source="/new", name=f"x{one.name}", file=f"/new/x{one.name}")
        for one in samples
    ]
    after, _ = assign([*map(sample, range(40, 90)), *moved], workspace, seed=7)
    assert {name: after[f"x{name}"] for name in before} == before
    assert pages.items() < stored(workspace).items()


def test_a_patient_keeps_a_split_for_wholly_new_files_and_is_stored_by_pseudonym(workspace):
    assign([sample("still", patient="Nordmann", split="test")], workspace)
    splits, _ = assign([sample("video", patient="Nordmann", media="video")], workspace)
    assert splits == {"video": "test"}
    assert not any("Nordmann" in page or "hash of" in page for page in stored(workspace).values())


def test_new_data_that_links_two_splits_leaves_only_the_test_side(workspace):
    assign([sample("a", split="train"), sample("b", split="test")], workspace)
    links = [["/data/a.jpg", "/data/c.jpg"], ["/data/c.jpg", "/data/b.jpg"]]
    splits, found = assign([*map(sample, "abc")], workspace, links)
    assert splits == {"b": "test"}
    assert found == {("a.jpg", "split-leak", "left out"), ("c.jpg", "split-leak", "left out")}


@pytest.mark.parametrize("held_out", ["val", "test"])
def test_a_stated_leak_loses_its_training_copy(workspace, held_out):
    samples = [sample("a", patient="p", split="train"), sample("b", patient="p", split=held_out)]
    assert assign(samples, workspace) == ({"b": held_out}, {("a.jpg", "split-leak", "left out")})


def test_a_former_training_image_cannot_be_stated_to_be_test(workspace):
    assign([sample("a", split="train")], workspace)
    pages = stored(workspace)
    with pytest.raises(InputError, match=r"a\.jpg: .*stored it or its patient as train"):
        assign([sample("a", split="test"), sample("b")], workspace)
    assert stored(workspace) == pages


def test_a_former_test_image_is_never_trained_on(workspace):
    assign([sample("a", split="test")], workspace)
    assert assign([sample("a", split="train")], workspace) == (
        {},
        {("a.jpg", "split-leak", "left out")},
    )


def test_a_move_from_train_to_val_is_told_and_lasts(workspace):
    assign([sample("a", patient="p", split="train")], workspace)
    moved = [sample(name, patient="p", split="val") for name in "ab"]
    assert ("a.jpg", "split-moved", "noted") in assign(moved, workspace)[1]
    unstated = [replace(one, split=None) for one in moved]
    assert assign(unstated, workspace) == ({"a": "val", "b": "val"}, set())


def test_model_labels_stay_out_of_test(workspace):
    patient = [
        sample("a", patient="p", split="test"),
        sample("b", patient="p", model_labelled=True),
    ]
    splits, found = assign(
        [*patient, *(sample(n, model_labelled=True) for n in range(30))], workspace
    )
    assert Counter(splits.values()) == {"train": 30, "test": 1}
    assert found == {("b.jpg", "model-labelled-test", "left out")}


def test_a_preview_stores_nothing(workspace):
    samples = with_groups([sample(n) for n in range(20)], [])
    preview = preview_splits(samples, workspace)
    assert not stored(workspace)
    assert preview == assign_splits(samples, workspace)


def test_the_loser_of_a_race_takes_the_winners_split(workspace, monkeypatch):
    add = SplitLedger.add

    def let_a_rival_go_first(ledger, splits):
        monkeypatch.undo()
        assign([sample("a", split="test")], workspace)
        return add(ledger, splits)

    monkeypatch.setattr(SplitLedger, "add", let_a_rival_go_first)
    assert assign([sample("a")], workspace)[0] == {"a": "test"}


def test_workspaces_that_share_a_store_share_its_splits_unless_the_key_is_lost(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("POLYPFLOW_ARTIFACTS", str(tmp_path / "shared"))
    assign([sample("a", split="test")], Workspace.at(tmp_path / "first"))
    assert assign([sample("a")], Workspace.at(tmp_path / "second"))[0] == {"a": "test"}
    (tmp_path / "shared/pseudonym.key").unlink()
    with pytest.raises(InputError, match=r"Restore pseudonym\.key"):
        assign([sample("a")], Workspace.at(tmp_path / "third"))


def test_fractions_must_add_up(workspace):
    with pytest.raises(InputError, match="add up to 1"):
        assign([sample("a")], workspace, fractions=(70, 20, 10))


IDS = st.none() | st.sampled_from("abcdefgh")
TRAITS = st.fixed_dictionaries(
    {
        "patient": IDS,
        "sequence": IDS,
        "presence": st.sampled_from(["polyp", "none"]),
        "model_labelled": st.booleans(),
    }
)


@given(
    traits=st.lists(TRAITS, min_size=2, max_size=24),
    pairs=st.lists(st.tuples(st.integers(0, 23), st.integers(0, 23)), max_size=4),
    stated=st.dictionaries(st.integers(0, 11), st.sampled_from(SPLITS), max_size=4),
)
def test_nothing_is_on_two_sides_as_data_grows(tmp_path_factory, traits, pairs, stated):
    workspace = Workspace.at(tmp_path_factory.mktemp("workspace"))
    samples = [sample(n, **fields) for n, fields in enumerate(traits)]
    copies = [[f"/data/{n}.jpg" for n in pair] for pair in pairs]
    early = [
        replace(one, split=stated.get(n)) for n, one in enumerate(samples[: len(samples) // 2])
    ]
    before, _ = assign(early, workspace, copies)
    after, found = assign(samples, workspace, copies)

    sides = defaultdict(set)
    for name, split in after.items():
        one = samples[int(name)]
        assert not (one.model_labelled and split == "test")
        links = [("patient", one.patient), ("sequence", one.sequence)]
        for link in [*links, *(("copy", pair) for pair in pairs if int(name) in pair)]:
            if link[1]:
                sides[link].add(split)
    assert all(len(splits) == 1 for splits in sides.values())
    assert all(after.get(name, split) == split for name, split in before.items())
    assert all(name in after for name, split in before.items() if split == "test")
    assert len(after) + len(found) == len(samples)
    assert assign(samples, workspace, copies)[0] == after


def test_the_fixed_public_splits_keep_their_test_sets(real_data, workspace):
    negatives = real_data / "PolypGen/sequenceData/negativeOnly"
    tables = sorted((real_data / "splits").glob("*.csv"))
    snapshot = snapshot_of(
        workspace, real_data / "Kvasir-SEG", negatives=[negatives], splits=tables
    )
    assert Counter(one.code for one in snapshot.findings) == {"box-sliver": 7, "shortcut": 1}

    kept, findings = assign_splits(snapshot.samples, workspace)
    test = Counter(one.sequence for one in kept if one.split == "test")
    sequences = [f"seq{number}_neg" for number in (2, 5, 9, 12, 15, 18)]
    assert test == {None: 100} | {
        name: len(list((negatives / name).iterdir())) for name in sequences
    }
    left_out = {Path(one.file).stem for one in findings}
    assert left_out >= {"cju772304yw5t0818vbw8kkjf", "cju77k828z46w0871r0avuoo9"}
