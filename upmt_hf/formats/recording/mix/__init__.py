"""A singer or another lead, over a band."""
