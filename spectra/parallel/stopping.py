"""Asking a run to stop at its next checkpoint. Light enough for a signal handler to use."""

from dataclasses import dataclass


@dataclass
class StopRequest:
    reason: str = ""  # any one rank may give it
    is_possible: bool = False  # the run has a checkpoint file
    is_heard: bool = False  # and has come far enough to have something to save


stop_request = StopRequest()
