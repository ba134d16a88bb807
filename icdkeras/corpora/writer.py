"""The one way in which every source becomes a corpus folder: streamed, and whole or not at all."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from icdkeras import codes
from icdkeras.corpora.corpus import (
    CONTENT_FILES,
    FORMAT_VERSION,
    MANIFEST,
    Corpus,
    CorpusManifest,
    hash_content,
)
from icdkeras.corpora.document import SPLITS, Document, encode_document
from icdkeras.corpora.labels import Label, completed, write_labels
from icdkeras.corpora.summary import SplitTally
from icdkeras.errors import InputError
from icdkeras.files.progress import progress_bar
from icdkeras.files.report import Report, shown_id
from icdkeras.storage import PathLike, atomic_folder, write_manifest

_LEFT_BY_FILE_BROWSERS = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_destination(out: PathLike) -> None:
    """Refuse to replace anything but an empty folder or an earlier corpus."""
    out = Path(out)
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a new or empty folder.")
    if out.resolve() == Path.cwd():
        raise InputError(f"{out} is the current folder. Give --out a folder of its own.")
    names = {entry.name for entry in out.iterdir()} - _LEFT_BY_FILE_BROWSERS
    foreign = sorted(names - {MANIFEST, *CONTENT_FILES} if MANIFEST in names else names)
    if foreign:
        raise InputError(
            f"{out} holds {foreign[0]}, which is not part of a prepared corpus and would be lost. "
            "Give --out a new or empty folder."
        )


def write_corpus(
    out: PathLike,
    name: str,
    documents: Iterable[tuple[str, Document]],
    report: Report,
    *,
    code_systems: tuple[str, ...] = (),
    label_set: Collection[str] | None = None,
    titles: Sequence[Label] = (),
    unlabelled: Iterable[Document] = (),
    synthetic: bool = False,
    sequenced: bool = False,
    for_training: bool = True,
) -> Corpus:
    """Write (split, document) pairs to `out`.

    A `label_set` closes the corpus, and other labels leave the documents. Without one the labels
    are those of the training split and of `titles`. What `titles` says of a code overrides the
    built-in lists. `report` is read last, so a reader can add to it while `documents` streams.
    Unless `for_training` is false, the training split must have a label.
    """
    check_destination(out)
    closed = label_set is not None
    if label_set is not None:
        documents = _restricted(documents, set(label_set), report)
    with atomic_folder(Path(out)) as folder:
        tallies = _write_splits(folder, documents, report)
        with (folder / "unlabelled.jsonl").open("wb") as file:
            file.writelines(map(encode_document, unlabelled))
        trained = tallies["train"].labels
        if for_training and not trained:
            raise InputError(_nothing_to_learn(tallies["train"], report))
        names = {*trained, *(t.code for t in titles)} if label_set is None else set(label_set)
        described = _describe(sorted(names), code_systems, titles, report)
        labels = [replace(label, train_count=trained[label.code]) for label in described]
        write_labels(folder / "labels.csv", labels)
        for split in SPLITS if for_training else ("test",):
            if not tallies[split].documents:
                report.warn(f"The {split} split is empty.")
        manifest = CorpusManifest(
            name=name,
            synthetic=synthetic,
            code_systems=code_systems,
            closed=closed,
            content_hash=hash_content(folder, code_systems, closed),
            counts={split: tally.documents for split, tally in tallies.items()},
            statistics={split: tally.statistics(names) for split, tally in tallies.items()},
            dropped=dict(+report.dropped),
            remarks=report.remarks,
            sequenced=sequenced,
        )
        write_manifest(folder / MANIFEST, FORMAT_VERSION, manifest.model_dump())
    return Corpus.from_manifest(Path(out), manifest, labels)


def most_frequent(label_lists: Iterable[Iterable[str]], top: int) -> list[str]:
    """The `top` commonest labels, ties broken by code."""
    if top < 1:
        raise InputError(f"--top must be 1 or more, and is {top}.")
    counts = Counter(label for labels in label_lists for label in labels)
    return sorted(counts, key=lambda label: (-counts[label], label))[:top]


def _restricted(
    documents: Iterable[tuple[str, Document]], label_set: set[str], report: Report
) -> Iterator[tuple[str, Document]]:
    for split, document in documents:
        labels = tuple(label for label in document.labels if label in label_set)
        evidence = tuple(item for item in document.evidence if item.code in label_set)
        report.dropped["assigned labels outside the label set"] += len(document.labels) - len(
            labels
        )
        yield split, replace(document, labels=labels, evidence=evidence)


def _write_splits(
    folder: Path, documents: Iterable[tuple[str, Document]], report: Report
) -> dict[str, SplitTally]:
    tallies = {split: SplitTally() for split in SPLITS}
    first_seen: dict[bytes, str] = {}
    leaked: list[str] = []
    with ExitStack() as stack:
        files = {s: stack.enter_context((folder / f"{s}.jsonl").open("wb")) for s in SPLITS}
        bar = stack.enter_context(progress_bar("Writing", None, " notes"))
        for split, document in documents:
            bar.update()
            files[split].write(encode_document(document))
            tallies[split].add(document)
            if text := document.text.strip():
                fingerprint = hashlib.sha256(text.encode()).digest()
                if first_seen.setdefault(fingerprint, split) != split:
                    leaked.append(document.id)
    if leaked:
        report.warn(
            f"Notes identical to a note in another split, which flatters scores: {len(leaked):,} "
            f"(the first is the note{shown_id(leaked[0])})."
        )
    return tallies


def _describe(
    names: list[str], code_systems: tuple[str, ...], titles: Sequence[Label], report: Report
) -> list[Label]:
    given = {label.code: label for label in titles}
    labels = [given.get(name, Label(name)) for name in names]
    borrowed = [
        label.code
        for label in labels
        if code_systems
        and not label.title
        and not codes.title_of(codes.parse_code(label.code, code_systems))
    ]
    if borrowed:
        report.remarks.append(
            "Codes with no title of their own, which take a relative's: "
            f"{len(borrowed):,} (the first is {borrowed[0]})."
        )
    return [completed(label, code_systems) for label in labels]


def _nothing_to_learn(train: SplitTally, report: Report) -> str:
    return (
        f"A corpus needs labelled training notes, but there are {train.documents:,} training notes "
        f"and no label.{report.dropped_sentences()} Check that the notes, labels and splits "
        "belong together."
    )
