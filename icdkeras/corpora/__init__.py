"""Corpora: one reader a source, and the one format that they all write."""

from icdkeras.corpora.codiesp import prepare_codiesp
from icdkeras.corpora.corpus import Corpus, code_system_labels
from icdkeras.corpora.demo import prepare_demo
from icdkeras.corpora.document import SPLITS, Document, Evidence
from icdkeras.corpora.labels import Label, read_labels, write_labels
from icdkeras.corpora.notes import read_notes
from icdkeras.corpora.safe_csv import read_csv, write_csv
from icdkeras.corpora.titles_file import read_titles

__all__ = [
    "SPLITS",
    "Corpus",
    "Document",
    "Evidence",
    "Label",
    "code_system_labels",
    "prepare_codiesp",
    "prepare_demo",
    "read_csv",
    "read_labels",
    "read_notes",
    "read_titles",
    "write_csv",
    "write_labels",
]
