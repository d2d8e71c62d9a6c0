"""Analyses many files: here, in worker processes or on a cluster."""
