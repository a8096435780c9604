"""Side tables: rows that say something about nodes, by name, from a file or from memory."""
