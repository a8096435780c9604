"""Recursive spectral clustering: bisect, recurse, polish, and the tree that results."""
