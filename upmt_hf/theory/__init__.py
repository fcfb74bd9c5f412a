"""Pitches, chords, keys and metres: the terms that every stage shares."""
