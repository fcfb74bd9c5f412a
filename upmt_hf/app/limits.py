"""What one visitor may ask of the host."""

UPLOAD_BYTES = 64 * 2**20  # a song as WAV, or a short video
PROFILE_BYTES = 32 * 2**20  # for each file of a profile, unpacked
FAVORITES = 5
MELODY_NOTES = 5_000  # in the song, and in the favorites together
EVENTS = 100_000  # MIDI events in a song, which each take keeps in memory
SOUND_MINUTES = 30  # of a download
TAKES = 5
REVISIONS = 100  # of the lines of one take
UNDO_STEPS = 30

# Running and waiting requests each hold one of the server's 40 threads.
WORKERS = 2  # readings, rewrites and downloads that run at once
QUEUE = 16  # those that wait
HUB_CALLS = 4  # at once, beside the workers; none waits
VISITORS = 50  # remembered at once; the longest idle is forgotten first
IDLE_SECONDS = 30 * 60  # until a file, or all that an idle visitor has, is deleted
