"""Bytes to a Song, and back."""
