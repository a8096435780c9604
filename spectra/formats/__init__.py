"""The only code that opens data files: readers, the graph store and result tables."""
