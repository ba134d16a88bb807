"""All that `icdkeras evaluate` can measure."""

from pathlib import Path
from typing import Any

from icdkeras import metrics
from icdkeras.analysis.reliability_plot import check_plot_name, write_reliability_plot
from icdkeras.errors import InputError
from icdkeras.explain.faithfulness import score_evidence
from icdkeras.runs import Run, evaluation, open_run
from icdkeras.storage import PathLike


def evaluate(
    run: Run | PathLike,
    data: PathLike | None = None,
    split: str = "test",
    *,
    evidence: bool = False,
    precision: float | None = None,
    plot: PathLike | None = None,
) -> dict[str, Any]:
    """Score `run` on a split of `data`, by default the corpus that it was trained on.

    Args:
        evidence: Also score its key phrases, against gold spans and by deleting them.
        precision: Find on validation the cut above which codes are this often right, and report
            how that cut does on `split`.
        plot: Write a reliability plot to this .png, .svg or .pdf file.
    """
    if precision is not None and not 0 < precision <= 1:
        raise InputError(
            f"precision is a share above 0 and up to 1, such as 0.95, not {precision}."
        )
    if plot is not None:
        check_plot_name(Path(plot))
    run = open_run(run)
    corpus = run.corpus(data)
    extras = {"evidence": score_evidence(run, corpus.documents(split))} if evidence else {}
    scores = evaluation.score_split(run.probabilities, run.codes, corpus, split)
    report = {**evaluation.report(run, corpus, split, scores), **extras}
    if precision is not None:
        validation = scores
        if split != "validation":
            validation = evaluation.score_split(run.probabilities, run.codes, corpus, "validation")
        cut = metrics.accept_cut(validation, precision)
        outcome = {} if cut is None else metrics.review(scores, cut)
        report["review"] = {"wanted_precision": precision, "cut": cut, **outcome}
    if plot is not None:
        title = f"{run.preset} on {corpus.name}{' (synthetic)' * corpus.synthetic}, {split}"
        write_reliability_plot(Path(plot), metrics.reliability(scores), title)
    return report
