"""Songs, made-up new melodies for them, and what must hold of any song that one is written into."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tests.songs import SONG, song, track
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import moved
from upmt_hf.theory.keys import relative_major, scale
from upmt_hf.theory.timeline import Timeline

TRIADS = np.array([0, 5, 7, 21, 14, 16])
CLEAN = analyse(SONG)
TUNE, BACKING = (
    [(start, end - start, int(pitch)) for start, end, pitch in zip(*CLEAN.timed(notes), strict=True)]
    for notes in (CLEAN.melody.notes, CLEAN.backing)
)
DRUMS = track([(beat, 0.25, 36 + beat % 2 * 2) for beat in range(112)], "Drums", channel=9)


def with_chord_at(harmony, chord, start, end):
    steps = np.union1d(harmony.starts, [start - 1, start, end])
    return Timeline.of(steps, np.where((steps >= start) & (steps < end), chord, harmony.at(steps)))


def loosely(notes, seed, overlap=0.1):
    rng = np.random.default_rng(seed)
    return [(at + 1 + rng.uniform(-0.03, 0.03), length + overlap, pitch) for at, length, pitch in notes]


def band(seed, piano_channel, division=480):
    """Played loosely and legato, with a doubling, and with the piano in the melody's register."""
    melody = track(loosely(TUNE, seed), "MELODY")
    doubling = track(loosely([(at, length, pitch + 12) for at, length, pitch in TUNE], seed + 1, -0.1), channel=2)
    piano = track(
        loosely([(at, length, pitch + 12) for at, length, pitch in BACKING], seed, -0.1), channel=piano_channel
    )
    return analyse(song(melody, doubling, piano, DRUMS, division=division))


def with_lines(lead, lines):
    """The melody with other notes for some lines: {line: (onsets, durations, pitches)}."""
    own = ([each[notes] for each in (lead.onsets, lead.durations, lead.pitches)] for notes in lead.lines)
    notes = [lines.get(number, line) for number, line in enumerate(own)]
    onsets, durations, pitches = (np.concatenate(column) for column in zip(*notes, strict=True))
    starts = np.isin(onsets, [line[0][0] for line in notes])
    return replace(
        lead[lead.sounding_at(onsets)], onsets=onsets, durations=durations, pitches=pitches, line_starts=starts
    )


def made_up(source, seed, share=0.6, chords=0.0):
    """A melody with a share of its lines new, a note for each syllable, and other chords under some half bars."""
    lead, rng, lines, harmony = source.lead, np.random.default_rng(seed), {}, source.lead.harmony
    for number, line in enumerate(lead.lines):
        start, end = lead.onsets[line[0]], lead.onsets[line[-1]] + lead.durations[line[-1]]
        places = np.arange(-(-start // 3) * 3, end, 3)
        count = max(sum(bool(source.words[note]) for note in line), round(len(line) * rng.uniform(0.7, 1.3)), 1)
        if rng.random() > share or count > len(places):
            continue
        odds = np.where(places % 6, 1.0, 12.0)
        onsets = np.sort(rng.choice(places, count, replace=False, p=odds / odds.sum()))
        near = np.arange(-5, 8) + int(lead.pitches[line].mean())
        pitches = rng.choice(near[scale(lead.keys[line[:1]])[0, near % 12]], count).clip(0, 127)
        lines[number] = onsets, np.diff(onsets, append=end), pitches
        for half in range(-(-start // 24) * 24, end - 23, 24):
            if rng.random() < chords:
                chord = moved(rng.choice(TRIADS), relative_major(lead.keys[line[0]]))
                harmony = with_chord_at(harmony, chord, half, half + 24)
    return replace(with_lines(lead, lines), harmony=harmony)


def rows(song, notes=slice(None), shift=0):
    """Notes as a multiset of (track, channel, start, end, pitch, velocity)."""
    chosen = song.notes.copy()
    chosen["pitch"][song.pitched] += shift
    chosen["end"][chosen["off"] < 0] = -1
    return Counter(chosen[notes][["track", "outlet", "start", "end", "pitch", "velocity"]].tolist())


def doubly_pressed(song):
    """How many notes start while their key is down."""
    order, counts = song.struck_during(np.arange(len(song.notes)))
    keys = song.notes["key"][order].tolist()
    return len(
        {other for at, count in enumerate(counts) for other in range(at + 1, at + 1 + count) if keys[other] == keys[at]}
    )


def check(source, lead, output, shift=0):
    """The promises of docs/editing.md that hold for every song."""
    old, before, after = source.lead, source.song, output.song
    tune = after.notes[output.melody.notes]
    assert ((tune["pitch"] - shift - lead.pitches) % 12 == 0).mean() > 0.95
    assert (np.diff(output.lead.onsets) > 0).all()
    assert (np.diff(tune["start"]) > 0).all()
    assert np.abs(output.grid.quarters(output.melody.starts) * 12 - lead.onsets).max() < 4 + _looseness(source)

    new_notes = set(zip(lead.onsets, lead.durations, lead.pitches, strict=True))
    unchanged = np.array([note in new_notes for note in zip(old.onsets, old.durations, old.pitches, strict=True)])
    assert not rows(before, source.melody.notes[unchanged], shift) - rows(after, output.melody.notes)
    assert rows(before, ~before.pitched) == rows(after, ~after.pitched)
    assert doubly_pressed(after) <= doubly_pressed(before)
    assert (after.notes["off"] < 0).sum() <= (before.notes["off"] < 0).sum()
    assert [text for _, text in after.syllables] == [text for _, text in before.syllables]
    if (source.sung_notes >= 0).all():
        assert [word for word in output.words if word] == [word for word in source.words if word]


def _looseness(source):
    return np.abs(source.grid.quarters(source.melody.starts) * 12 - source.lead.onsets).max()
