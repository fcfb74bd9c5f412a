"""Lines, sections and hooks."""
