"""The distributed graph: its names, how it is built and rearranged, and generators."""
