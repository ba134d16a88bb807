"""The model card inside an export."""

from icdkeras.runs.run import Run

_METRICS = {
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "micro_precision": "Precision",
    "micro_recall": "Recall",
    "map": "MAP",
    "calibration_error": "Calibration error",
}
_WORDS_WARNING = (
    "The vocabulary comes from the training notes, and may hold names and other identifiers. "
    "Protect this export as you protect those notes."
)
_WEIGHTS_WARNING = (
    "The vocabulary is the checkpoint's and does not come from the training notes, but the "
    "weights do. Protect this export as you protect those notes."
)


def model_card(run: Run) -> str:
    data, recorded = run.manifest.data, run.metrics
    counts = ", ".join(f"{count:,} {split}" for split, count in data.counts.items())
    warning = _WEIGHTS_WARNING if run.config.checkpoint else _WORDS_WARNING
    if run.config.head == "tied":
        warning += " This model also holds short phrases from them."
    rows = [
        f"| {title} | " + " | ".join(_figure(m[key]) for m in recorded.values()) + " |"
        for key, title in _METRICS.items()
    ]
    table = ["| | " + " | ".join(recorded) + " |", "|---" * (len(recorded) + 1) + "|", *rows]
    lines = [
        f"# {run.preset} on {data.name}",
        "",
        "Suggests codes for a clinical note, for a coder to check. It is not a medical device.",
        "",
        f"**Warning.** {warning}",
        "",
        "## Data",
        "",
        f"- Notes: {counts}. Corpus hash: {data.content_hash[:16]}.",
        *["- **The notes are synthetic.** These scores say nothing of real ones."] * data.synthetic,
        f"- {len(run.labels):,} labels, in `labels.csv` in the order of `all_probabilities`.",
        f"- Only a note's first {run.config.max_tokens:,} tokens are read.",
        "",
        "## Metrics",
        "",
        f"A code is assigned at a probability of {run.threshold:.4f} or more.",
        "",
        *(table if recorded else ["The model has not been scored since codes were added to it."]),
        "",
        "## Versions",
        "",
        *(f"- {name} {version}" for name, version in run.manifest.versions.items()),
    ]
    return "\n".join(lines) + "\n"


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
