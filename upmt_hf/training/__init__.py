"""Pre-training and personalization."""
