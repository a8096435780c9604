"""PageRank, HITS, and how far two rankings agree."""
