"""What one visitor may ask of the host."""

UPLOAD_BYTES = 10 * 2**20
PROFILE_BYTES = 32 * 2**20  # for each file of a profile, unpacked
FAVORITES = 5
MELODY_NOTES = 5_000  # in the song, and in the favorites together
EVENTS = 100_000  # MIDI events in the song, which each take keeps in memory
TAKES = 5
PARTS = 256  # that can be chosen as the melody

QUEUE = 32  # waiting requests
WORKERS = 2  # requests of one kind that run at once
THREADS = 8
VISITORS = 50  # remembered at once; the longest idle is forgotten first
MODELS = 2  # tuned copies of the base kept ready, for the latest visitors
IDLE_SECONDS = 30 * 60  # until a file, or an idle visitor's profile and takes, are deleted
