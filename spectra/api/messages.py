"""Jobs word their messages for the command line. Here flags become keywords."""

import re
from collections.abc import Mapping

# Quoted text comes first, so that what looks like a flag in a node's name is left alone.
_PIECE = re.compile(
    r"""(?P<quoted>(?<!\w)'[^'\n]*'(?!\w))
    | `spectra\ (?P<command>[a-z]+)`
    | (?<![\w/.-])-o\ (?P<output>)
    | (?<![\w/.-])--(?P<no>no-)?(?P<flag>[a-z][a-z-]*[a-z])
      (?:\ (?P<value>'[^'\n]*'|-?[\w/][\w./+-]*(?<!\.)))?""",
    re.VERBOSE,
)
_IS_VALUE = re.compile(r"-?[\d.]+(e[+-]?\d+)?|nan|-?inf|[A-Z]+|'.*'")
_IS_PATH = re.compile(r"^[^']*(/|\.[a-z]\w*$)")
_FUNCTIONS = {"import": "store"}

# For each keyword: None if it is a switch, and otherwise the words that it can be, if any.
Vocabulary = Mapping[str, tuple[str, ...] | None]


def _keyword(match: re.Match[str], vocabulary: Vocabulary) -> str:
    name, value = match["flag"].replace("-", "_"), match["value"] or ""
    if name not in vocabulary:
        return match[0]
    choices, rest = vocabulary[name], f" {value}" * bool(value)
    if choices is None:
        return f"{name}={not match['no']}{rest}"
    if value in choices or _IS_PATH.search(value):
        return f"{name}={value!r}"
    return f"{name}={value}" if _IS_VALUE.fullmatch(value) else f"`{name}`{rest}"


def for_python(message: str, vocabulary: Vocabulary) -> str:
    """'pass --bipartite' becomes 'pass bipartite=True', and '--top 0' becomes 'top=0'."""

    def reworded(match: re.Match[str]) -> str:
        if match["command"]:
            return f"spectra.{_FUNCTIONS.get(match['command'], match['command'])}"
        return _keyword(match, vocabulary) if match["flag"] else match["quoted"] or ""

    return _PIECE.sub(reworded, message)
