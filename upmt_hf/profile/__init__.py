"""A listener's taste, and how it is stored."""
