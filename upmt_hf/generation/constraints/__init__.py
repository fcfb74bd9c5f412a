"""`LogitsProcessor`s that rule out what must not happen in a written line, and one that rewards patterns."""
