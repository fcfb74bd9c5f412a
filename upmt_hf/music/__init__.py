"""Reading, analysing and editing MIDI. Nothing here imports torch."""
