"""The chords and keys of a song."""
