"""Which notes are the melody, and which double it."""
