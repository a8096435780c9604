"""What a Python caller may give in place of a file: each kind of graph, and side tables."""
