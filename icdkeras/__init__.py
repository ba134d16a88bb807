"""Assign ICD codes to clinical notes, and show why."""

__version__ = "0.1.0"
