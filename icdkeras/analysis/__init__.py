"""Scoring, tuning and comparing runs."""
