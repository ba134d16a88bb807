"""Corpora: one reader a source, and the one format that they all write."""

from icdkeras.corpora.ccks import prepare_ccks
from icdkeras.corpora.codiesp import prepare_codiesp
from icdkeras.corpora.corpus import Corpus, code_system_labels
from icdkeras.corpora.demo import prepare_demo
from icdkeras.corpora.document import SPLITS, Document, Evidence
from icdkeras.corpora.labels import Label, read_labels, write_labels
from icdkeras.corpora.mimic import prepare_mimic3, prepare_mimic4
from icdkeras.corpora.notes import read_notes
from icdkeras.corpora.safe_csv import read_csv, write_csv
from icdkeras.corpora.semeval import prepare_semeval
from icdkeras.corpora.table import prepare_table
from icdkeras.corpora.titles_file import read_titles

__all__ = [
    "SPLITS",
    "Corpus",
    "Document",
    "Evidence",
    "Label",
    "code_system_labels",
    "prepare_ccks",
    "prepare_codiesp",
    "prepare_demo",
    "prepare_mimic3",
    "prepare_mimic4",
    "prepare_semeval",
    "prepare_table",
    "read_csv",
    "read_labels",
    "read_notes",
    "read_titles",
    "write_csv",
    "write_labels",
]
