"""Write a run as a SavedModel that TF Serving loads."""
