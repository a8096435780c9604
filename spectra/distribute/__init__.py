"""How nodes are ordered and shared among the ranks."""
