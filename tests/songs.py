"""Small songs for tests, built with mido. Times and lengths are quarter notes; a song is the bytes of its file."""

import io
from itertools import accumulate, cycle, islice

import mido

DIVISION = 480
_SEMITONES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}


def line(pitches, lengths=1, start=0):
    """Notes as (start, length, pitch), one after another. None is a rest; `lengths` repeats as needed."""
    lengths = list(islice(cycle(lengths if isinstance(lengths, list | tuple) else [lengths]), len(pitches)))
    notes = zip(accumulate(lengths, initial=start), lengths, pitches, strict=False)
    return [note for note in notes if note[2] is not None]


def phrase(text):
    """The pitches and lengths of "C4 D4:.5 F#4:2 r", where r is a rest and the length defaults to 1."""
    words = [word.partition(":") for word in text.replace("|", " ").split()]
    pitches = [None if name == "r" else _semitone(name) + 12 * (int(name[-1]) + 1) for name, _, _ in words]
    return pitches, [float(length or 1) for _, _, length in words]


def strum(chords, bar=4, start=0):
    """One bar for each chord of "C Am Bb": the root held in the bass, and the triad on every other beat."""
    notes = []
    for number, name in enumerate(chords.split()):
        at, root = start + number * bar, _semitone(name)
        triad = [48 + (root + step) % 12 for step in (0, 3 if name.endswith("m") else 4, 7)]
        notes.append((at, bar, 36 + root % 12))
        notes += [(at + beat, min(2, bar - beat), pitch) for beat in range(0, int(bar), 2) for pitch in triad]
    return notes


def _semitone(name):
    return _SEMITONES[name[0]] + name.count("#") - name[1:].count("b")


def track(notes=(), name=None, channel=0, program=None, velocity=80, extra=()):
    """A track as (time, message) pairs. `extra` adds such pairs, ahead of the notes at the same time."""
    events = [(0, mido.MetaMessage("track_name", name=name))] if name else []
    events += extra
    if program is not None:
        events.append((0, mido.Message("program_change", channel=channel, program=program)))
    events += [(at + length, mido.Message("note_off", channel=channel, note=pitch)) for at, length, pitch in notes]
    events += [(at, mido.Message("note_on", channel=channel, note=pitch, velocity=velocity)) for at, _, pitch in notes]
    return events


def signature(at, metre):
    """A time signature, for `extra`."""
    return at, mido.MetaMessage("time_signature", numerator=metre[0], denominator=metre[1])


def song(*tracks, metre=(4, 4), tempo=120, division=DIVISION):
    """A type 1 file of the tracks, after one that holds the metre and tempo unless they are None."""
    conductor = [signature(0, metre)] if metre else []
    conductor += [(0, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(tempo)))] if tempo else []
    file = mido.MidiFile(ticks_per_beat=division)
    for events in (conductor, *tracks):
        written, now = file.add_track(), 0
        for tick, message in sorted(((round(at * division), m) for at, m in events), key=lambda event: event[0]):
            written.append(message.copy(skip_checks=True, time=tick - now))
            now = tick
    return to_bytes(file)


def to_bytes(file):
    """The bytes of a mido file."""
    buffer = io.BytesIO()
    file.save(file=buffer)
    return buffer.getvalue()


def tune(pitches, lengths=1, *, chords=None, name="Melody", metre=(4, 4), start=0, **options):
    """A song whose first part is the melody and whose second, if there are `chords`, strums one a bar."""
    tracks = [track(line(pitches, lengths, start), name, program=73, velocity=96)]
    if chords:
        tracks.append(track(strum(chords, 4 * metre[0] / metre[1]), name and "Piano", channel=1, velocity=64))
    return song(*tracks, metre=metre, **options)


def arrange(form, sections, **options):
    """A song from a form such as "VCVC" and each letter's (phrase, chords)."""
    melody, chords = (" ".join(sections[letter][column] for letter in form) for column in (0, 1))
    return tune(*phrase(melody), chords=chords, **options)


# C major, 24 bars. The chorus is the hook.
FAVORITE = arrange(
    "VCVCCV",
    {
        "V": ("E4 E4:.5 D4:.5 C4 E4 | A4:1.5 G4:.5 E4:2 | F4 A4:.5 G4:.5 F4 C4 | D4:3 r", "C Am F G"),
        "C": (
            "G4:.5 C5:.5 C5 B4:.5 C5:.5 E5 | D5:1.5 B4:.5 G4:2 | A4:.5 C5:.5 F5 E5:.5 D5:.5 A4 | C5:3 r",
            "C G F C",
        ),
    },
    tempo=104,
)

# G major, 28 bars, with a bridge.
SONG = arrange(
    "VVCVCBC",
    {
        "V": ("B4 G4:.5 A4:.5 B4 D5 | B4:.5 A4:.5 G4 E4:2 | E4:.5 G4:.5 C5 B4:.5 A4:.5 G4 | A4:2 D4 r", "G Em C D"),
        "C": ("E5:1.5 E5:.5 D5:.5 C5:.5 G4 | D5:1.5 B4:.5 G4 B4 | A4:.5 B4:.5 A4 F#4:.5 E4:.5 F#4 | G4:3 r", "C G D G"),
        "B": ("C5 A4 E4:2 | G4 B4 E5:2 | E5:.5 D5:.5 C5 G4 E4 | F#4 A4 D5 r", "Am Em C D"),
    },
)

# A minor, 3/4, 20 bars.
WALTZ = arrange(
    "AABAB",
    {
        "A": ("A4 C5 E5 | F5:1.5 E5:.5 D5 | B4 G#4:.5 A4:.5 B4 | A4:2 r", "Am Dm E Am"),
        "B": ("C5:.5 D5:.5 C5 A4 | G4 C5 E5 | D5:1.5 C5:.5 A4 | B4:2 r", "F C Dm E"),
    },
    metre=(3, 4),
    tempo=138,
)
