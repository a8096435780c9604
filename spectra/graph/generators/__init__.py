"""Synthetic graphs. Each depends on its size and seed alone, never on the rank count."""
