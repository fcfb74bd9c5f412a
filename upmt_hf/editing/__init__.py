"""Writing a new melody into the file that the old one came from."""
