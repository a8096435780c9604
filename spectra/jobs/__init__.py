"""Whole jobs, from the user's files to a result: what commands and Python functions call."""
