"""From a Lead and a favorite to a new melody: plans, `LogitsProcessor`s and the search."""
