"""ICD codes: how they are spelled, what they are called, and which chapter holds them."""

from icdkeras.codes.chapters import Chapter, chapter_of
from icdkeras.codes.spelling import SYSTEMS, VERSIONS, Code, mixes_versions, parse_code
from icdkeras.codes.titles import all_codes, relative_title, synonyms_of, title_of

__all__ = [
    "SYSTEMS",
    "VERSIONS",
    "Chapter",
    "Code",
    "all_codes",
    "chapter_of",
    "mixes_versions",
    "parse_code",
    "relative_title",
    "synonyms_of",
    "title_of",
]
