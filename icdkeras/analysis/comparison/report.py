"""Put a comparison's tables and figures together, and write them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from icdkeras.analysis.comparison import by_label, figures, overall, page
from icdkeras.analysis.comparison.evidence import Choice, Codes, Notes, Seeds, evidence_parts
from icdkeras.analysis.comparison.figures import Plot
from icdkeras.analysis.comparison.groups import Group, read_groups
from icdkeras.analysis.comparison.published import published_table
from icdkeras.analysis.comparison.statistics import Bootstrap, LabelScores
from icdkeras.analysis.comparison.table import Table
from icdkeras.corpora import Corpus
from icdkeras.errors import InputError
from icdkeras.own_classes import Allowed, module_names
from icdkeras.runs import Run, folder_of
from icdkeras.runs.evaluation import fingerprints
from icdkeras.storage import PathLike, atomic_file, exclusive, write_text

logger = logging.getLogger(__name__)

REPORT = "report.html"


def compare(
    runs: Iterable[Run | PathLike] | PathLike,
    out: PathLike,
    *,
    data: PathLike | None = None,
    evidence: bool = True,
    notes: Notes = None,
    codes: Codes = None,
    seeds: Seeds = None,
    allow_import: Allowed = (),
) -> Path:
    """Write a report on `runs` into the folder `out`, and return its page.

    Runs that differ only in their seed are one model. A folder stands for its finished runs.

    Args:
        runs: Runs or their folders, which were all scored on the same test notes.
        out: A new or empty folder, or that of an earlier report.
        data: The corpus, if it has moved since training.
        evidence: Load the models for their energies and key phrases, which quote the notes.
        notes: The notes for that: a file, texts or documents, or "all" the test notes. The default
            is 100 of those.
        codes: The codes for it, or "all" that test has. The default is its 20 commonest.
        seeds: The seeds for it, or "all". The default is each model's first.
        allow_import: The modules that the runs' own heads or encoders may be imported from. Only
            `evidence` needs them.

    Example:
        >>> import icdkeras
        >>> corpus = icdkeras.corpora.prepare_demo("corpus", size=100)
        >>> runs = [icdkeras.train(model, corpus.path, model) for model in ("svm", "ml_knn")]
        >>> print(icdkeras.compare(runs, "report"))
        report/report.html
    """
    out, choice = Path(out), Choice(notes, codes, seeds)
    if not evidence and any(chosen is not None for chosen in choice):
        raise InputError("Notes, codes and seeds are chosen for the evidence, which is left out.")
    given = runs if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    groups = read_groups(Path(folder_of(run)) for run in given)
    with exclusive(out):
        earlier = _earlier_files(out)
        corpus = _corpus(groups, data)
        made = _parts(groups, corpus, choice if evidence else None, module_names(allow_import))
        parts = [part for part in made if isinstance(part, Plot) or (part and part.rows)]
        name = (
            groups[0].manifest.trained_on.name
            + " (synthetic)" * groups[0].manifest.trained_on.synthetic
        )
        text = page.render(f"Models on {name}", list(_remarks(groups, corpus)), parts)
        # First, so that the folder is known as a report even if the rest is cut off.
        write_text(out / REPORT, text)
        for file in earlier:
            file.unlink(missing_ok=True)
        for part in parts:
            if isinstance(part, Table):
                part.write(out / "tables")
                continue
            for kind, content in part.files.items():
                with atomic_file(out / "figures" / f"{part.name}.{kind}") as scratch:
                    scratch.write_bytes(content)
    return out / REPORT


def _parts(
    groups: Sequence[Group], corpus: Corpus | None, evidence: Choice | None, allow_import: Allowed
) -> Iterator[Table | Plot | None]:
    bootstrap, scores = Bootstrap(groups), {group: LabelScores(group) for group in groups}
    yield overall.main_table(groups)
    yield figures.scores_plot(groups)
    yield published_table(groups)
    yield from overall.difference_tables(groups, bootstrap)
    yield overall.heads_table(groups, bootstrap)
    if corpus:
        yield from by_label.quartile_tables(scores, corpus)
    if (chapters := by_label.chapter_table(scores)).rows:
        yield from (chapters, figures.chapter_plot(chapters))
    if evidence:
        yield from evidence_parts(groups, corpus, evidence, allow_import)
    yield from figures.learning_plots(groups)
    yield overall.settings_table(groups)


def _corpus(groups: Sequence[Group], data: PathLike | None) -> Corpus | None:
    record = groups[0].records[0]
    if data is None:
        try:
            return record.manifest.trained_on.open()
        except InputError as error:
            logger.warning(
                "%s The report leaves out quartiles, and evidence from the test notes.", error
            )
            return None
    corpus = Corpus.open(data)
    notes = sorted(f"{number:016x}" for number in fingerprints(corpus.documents("test")))
    if notes != [outcome.fingerprint for outcome in record.outcomes]:
        raise InputError(
            f"The test notes of {data} are not those that {record.path} was scored on."
        )
    return corpus


def _remarks(groups: Sequence[Group], corpus: Corpus | None) -> Iterator[str]:
    records = [record for group in groups for record in group.records]
    notes = len(records[0].outcomes)
    yield f"Runs: {len(records):,}. Models: {len(groups):,}. Test notes: {notes:,}."
    if len({group.manifest.trained_on.content_hash for group in groups}) > 1:
        yield "The models share their test notes, but were trained on different corpora."
    if seen := max(record.metrics["notes_seen_in_training"] for record in records):
        yield f"Up to {seen:,} of the test notes were also training notes, which raises the scores."
    if corpus is None:
        yield "The corpus was not found, so there are no quartiles, and no evidence from its notes."


def _earlier_files(out: Path) -> list[Path]:
    """The tables and figures of the report in `out`. Refuses a folder that holds anything else."""
    if not out.exists() or (out.is_dir() and not any(out.glob("[!.]*"))):
        return []
    report = out / REPORT
    text = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    if page.SIGNATURE not in text:
        raise InputError(f"{out} exists and is not a report. Name a new or empty folder.")
    return [out / name for name in page.linked_files(text)]
