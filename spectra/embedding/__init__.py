"""SVD, Laplacian coordinates, interpolation and similarity."""
