"""Lead sheets, sound and pictures of songs."""
