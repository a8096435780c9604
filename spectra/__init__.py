"""PageRank and recursive spectral co-clustering of very large graphs, under MPI."""

__version__ = "0.1.0"
