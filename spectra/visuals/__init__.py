"""Pictures and pages. Their data is reduced where it lies, and rank 0 alone draws."""
