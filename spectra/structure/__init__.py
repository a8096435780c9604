"""The shape of a graph: strong components, distances and the law of its degrees."""
