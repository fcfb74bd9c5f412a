"""Which notes are the melody, and which double it."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")
