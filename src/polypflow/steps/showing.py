"""What KFP's own pages show of a run: figures and words, and no picture or name of a patient."""

from polypflow.evaluation.outcome import METRIC_TITLES
from polypflow.steps.run import Run
from polypflow.store.bundles import CARD_FILE
from polypflow.store.decisions import Decision
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace


def figures_and_report(run_id: str) -> tuple[dict[str, float], str]:
    """The test figures; and the gate's decision and the model card, as Markdown."""
    run = Run.open(Workspace.of_process(), run_id)
    summary = run.read("summary")
    decision, bundle = (
        Decision(**summary["decision"]),
        Registry(run.workspace).open(summary["model"]),
    )
    lines = [
        f"# {bundle.name}: {decision.outcome}\n",
        *(f"- {reason}" for reason in decision.reasons),
        f"\nThe report with pictures stays in the artifact store: `{summary['report']}`\n",
        (bundle.folder / CARD_FILE).read_text(encoding="utf-8"),
    ]
    metrics = bundle.description.metrics
    return {name: metrics[name].value for name in METRIC_TITLES if name in metrics}, "\n".join(
        lines
    )
