"""What is heard in a song: its beat, melody, harmony and form. Nothing here imports torch."""
