"""A small pop song: an introduction, verses and choruses of eight bars, and an interlude."""

from tests import songs

PARTS = {
    "i": (" ".join(["r:4"] * 4), "C G Am F"),
    "V": (
        """r:.5 E4:.5 E4:.5 D4:.25 E4:.75 G4:.5 E4:.5 D4:1.5 C4:.5 D4:1.5 r:1
        r:.5 C4:.5 C4:.5 A3:.25 C4:.75 E4:.5 D4:.5 C4:1 A3:2 r:1.5
        r:.5 E4:.5 E4:.5 D4:.25 E4:.75 G4:.5 A4:.5 G4:1.5 E4:.5 D4:1.5 r:1
        r:.5 A3:.5 C4:.5 D4:.25 E4:.75 D4:.5 C4:.5 D4:2.5 r:1 G4:.5 A4:.5""",
        "C G Am F C G F G",
    ),
    "C": (
        """C5:.75 C5:.75 D5:.5 E5:.5 D5:.5 C5:.5 D5:1.5 B4:.5 G4:1.5 r:1
        B4:.75 B4:.75 C5:.5 D5:.5 E5:.5 D5:.5 C5:1.5 A4:1.5 r:.5 G4:.5 A4:.5
        C5:.75 C5:.75 D5:.5 E5:.5 G5:.5 E5:.5 D5:1.5 E5:.5 D5:1.5 r:1
        A4:.75 C5:.75 E5:.5 D5:.5 C5:.5 B4:.5 C5:3 r:1.5""",
        "F G Em Am F G G C",
    ),
}
FORM = "iVCiVCi"
STARTS = [16, 48, 96, 128]  # of the sung sections, in quarter notes


def pop_song(late=0, backed=True):
    """The song, `late` quarter notes behind its file's bar lines."""
    melody, chords = (" ".join(PARTS[letter][column] for letter in FORM) for column in (0, 1))
    tracks = [songs.track(songs.line(*songs.phrase(melody), start=late), "Melody")]
    tracks += [songs.track(songs.strum(chords, start=late), "Piano", channel=1)] * backed
    return songs.song(*tracks, tempo=84)
