"""The words that people put above the columns of a table of links."""

import re

SOURCES = [
    "source",
    "src",
    "from",
    "origin",
    "start",
    "tail",
    "follower",
    "citing",
    "referrer",
    "referer",
    "sender",
    "parent",
]
TARGETS = [
    "target",
    "tgt",
    "trg",
    "dst",
    "dest",
    "destination",
    "to",
    "end",
    "head",
    "followee",
    "followed",
    "cited",
]
TARGETS += ["receiver", "recipient", "child"]
# Two of these are the ends in the order in which they stand.
PARTIES = [
    "user",
    "customer",
    "client",
    "buyer",
    "member",
    "person",
    "author",
    "actor",
    "advertiser",
    "seller",
    "vendor",
    "document",
    "doc",
    "item",
    "product",
    "movie",
    "film",
    "book",
    "song",
    "artist",
    "paper",
    "keyword",
    "term",
    "word",
    "phrase",
    "query",
    "search",
    "tag",
    "row",
    "column",
    "col",
    "node",
    "vertex",
    "id",
    "page",
    "url",
    "host",
    "domain",
    "u",
    "v",
    "i",
    "j",
]
WEIGHTS = [
    "weight",
    "w",
    "wt",
    "count",
    "cnt",
    "bid",
    "value",
    "val",
    "score",
    "rating",
    "strength",
    "quantity",
    "qty",
    "amount",
    "price",
    "frequency",
    "freq",
    "clicks",
]
# What may stand above a list of nodes.
NODES = [*PARTIES, *SOURCES, *TARGETS, "name", "label", "address", "seed", "index", "title"]

_FILLERS = (
    r"(?<=.)(node|vertex|id|idx|index|url|uri|page|name|host|domain|[0-9])+$|^(edge|link)(?=.)"
)


def plain(heading: str) -> str:
    """A heading as flags match it: in any letter case, with any spaces."""
    return " ".join(heading.casefold().split())


def is_one_of(heading: str, words: list[str]) -> bool:
    """Whether a heading is one of the words, as `FromNodeId`, `Source URL` and `users` are."""
    letters = re.sub(r"[\s_.#%-]", "", heading.casefold())
    stem = re.sub(_FILLERS, "", letters)
    if len(stem) == 1 or (stem != letters and re.search(r"[0-9]", letters)):
        # node1 and node2 are headings, but u1, w2 and user7 are more likely names.
        return letters in words or (
            stem in ("node", "vertex", "id") and letters[-1] in "12" and stem in words
        )
    return letters in words or stem in words or (len(stem) > 3 and stem.removesuffix("s") in words)
