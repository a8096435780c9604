"""Whole jobs, from the user's files to a result: what the commands call."""
