"""Fit a model, and resume a fit that was cut off."""
