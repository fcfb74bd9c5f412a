"""Pictures and sound of songs."""
