"""The words that people put above the columns of a table of links."""

import re


def _words(text: str) -> list[str]:
    return text.split()


SOURCES = _words("source src from origin start follower citing referrer referer sender parent")
TARGETS = _words(
    "target tgt trg dst dest destination to end followee followed cited receiver recipient child"
)
# Two of these are the ends in the order in which they stand.
PARTIES = _words(
    "user customer client buyer member person author actor advertiser seller vendor document doc "
    "item product movie film book song artist paper keyword term word phrase query search tag "
    "row column col node vertex id page url host domain"
)
WEIGHTS = _words(
    "weight w wt count cnt bid value val score rating strength quantity qty amount price "
    "frequency freq clicks"
)
# What may stand above a list of nodes.
NODES = PARTIES + SOURCES + TARGETS + _words("name label address seed index title")

_FILLERS = r"(?<=.)(node|vertex|id|idx|index|url|uri|page|name|host|domain)+$|^(edge|link)(?=.)"
_NUMBERED = r"(node|vertex|id)[12]"  # not user1 or page2, which are more likely names


def plain(heading: str) -> str:
    """A heading as flags match it: in any letter case, with any spaces."""
    return " ".join(heading.casefold().split())


def is_one_of(heading: str, words: list[str]) -> bool:
    """Whether a heading is one of the words, as `FromNodeId`, `Source URL` and `users` are."""
    letters = re.sub(r"[\s_.#%-]", "", heading.casefold())
    if numbered := re.fullmatch(_NUMBERED, letters):
        return numbered[1] in words
    stem = re.sub(_FILLERS, "", letters)
    return letters in words or (
        len(stem) > 1 and not {stem, stem.removesuffix("s")}.isdisjoint(words)
    )
