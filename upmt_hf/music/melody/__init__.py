"""Which notes are the melody, and which double it.

`parts`, `texture` and `continuity` compute the features of fitted networks. The bare numbers there only scale or bin a
feature, and changing one means fitting the weights again.
"""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights")
