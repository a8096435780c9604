"""The contests, a module for each area. `contest.py` says what one declares."""
