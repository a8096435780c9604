"""Asking a run to stop at its next checkpoint. Light enough for a signal handler to use."""

from dataclasses import dataclass


@dataclass
class StopRequest:
    """Any one rank may set `reason`. `is_heard` once the run has progress that it could save."""

    reason: str = ""
    is_heard: bool = False


stop_request = StopRequest()
