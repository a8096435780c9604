"""From the bytes of text files to batches of rows, with every rank reading its own share."""
