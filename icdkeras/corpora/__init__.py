"""Corpora: one reader a source, and the one format that they all write."""

from icdkeras.corpora.corpus import Corpus, code_system_labels
from icdkeras.corpora.document import SPLITS, Document, Evidence
from icdkeras.corpora.labels import Label, read_labels, write_labels
from icdkeras.corpora.labels.titles_file import read_titles
from icdkeras.corpora.reading.coded_notes import read_coded_notes
from icdkeras.corpora.reading.notes import read_notes
from icdkeras.corpora.reading.options import ReadOptions
from icdkeras.corpora.sources.ccks import prepare_ccks
from icdkeras.corpora.sources.codiesp import prepare_codiesp
from icdkeras.corpora.sources.demo import prepare_demo
from icdkeras.corpora.sources.fhir import prepare_fhir
from icdkeras.corpora.sources.mdace import prepare_mdace
from icdkeras.corpora.sources.mimic import prepare_mimic3, prepare_mimic4
from icdkeras.corpora.sources.omop import prepare_omop
from icdkeras.corpora.sources.semeval import prepare_semeval
from icdkeras.corpora.sources.table import prepare_table
from icdkeras.encounter_facts import EncounterFacts, NoteSpan
from icdkeras.files.report import BadRow
from icdkeras.files.safe_csv import read_csv, write_csv

__all__ = [
    "SPLITS",
    "BadRow",
    "Corpus",
    "Document",
    "EncounterFacts",
    "Evidence",
    "Label",
    "NoteSpan",
    "ReadOptions",
    "code_system_labels",
    "prepare_ccks",
    "prepare_codiesp",
    "prepare_demo",
    "prepare_fhir",
    "prepare_mdace",
    "prepare_mimic3",
    "prepare_mimic4",
    "prepare_omop",
    "prepare_semeval",
    "prepare_table",
    "read_coded_notes",
    "read_csv",
    "read_labels",
    "read_notes",
    "read_titles",
    "write_csv",
    "write_labels",
]
