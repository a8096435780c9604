"""What tables share, whatever their format: headers, columns, cells and bad rows."""
