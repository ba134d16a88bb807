"""Figures and plots about runs."""
