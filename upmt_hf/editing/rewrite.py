"""Putting a new melody into the file that the old one came from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from upmt_hf.editing.backing import new_chords, revoiced
from upmt_hf.editing.feel import played
from upmt_hf.editing.followers import copies, follow
from upmt_hf.editing.keyboard import Keyboard, holding
from upmt_hf.editing.lyrics import syllable_ticks
from upmt_hf.editing.pairing import Pairing
from upmt_hf.editing.recognise import recognise  # noqa: F401  (until its callers import it from there)
from upmt_hf.formats.midi.collisions import resolve
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.midi.reader import reread
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.melody.doubling import Followers
from upmt_hf.theory.chords import chord_symbol
from upmt_hf.theory.keys import key_sharps, playable
from upmt_hf.theory.metre import STEPS

_OCTAVES = np.array([0, 12, -12, 24, -24])  # where a melody note goes if its key is held, best first
_RINGING = 2  # steps by which a note may stick out of its bar and still belong to it


def rewrite(
    source: Analysis,
    lead: Lead,
    shift: int = 0,
    *,
    quoted: np.ndarray | None = None,
    keep_backing: bool = False,
    bars: Sequence[tuple[int, int]] = (),
    as_written: bool = False,
) -> Analysis:
    """The song with a new melody. `.song.file.raw` is the file.

    A note whose onset, length and pitch are unchanged keeps its events, and in a line whose rhythm is unchanged only
    key bytes change. Other notes are played like their neighbours. Doublings, ornaments and syllables follow.

    Args:
        source: The song.
        lead: The new melody, in the song's key. Where its harmony is not the song's, the backing moves to it.
        shift: Semitones by which the whole song then moves.
        quoted: Which of its notes the backing must not rub against, even where the chord stays.
        keep_backing: Change no note of the backing, not even one that holds a key which the melody needs.
        bars: The (first, last) of each run of bars to which changes of the backing are confined; by default all.
        as_written: Give new notes exactly their onsets and lengths, without the song's swing and articulation.

    Returns:
        The output, with the harmony, lines and sections of `lead`. It is not analysed again.
    """
    song, pairing = source.song, Pairing(source.lead, lead)
    fresh = ~pairing.stays
    melody, onsets = played(source, pairing, as_written)
    doublings, leaders, rigid = copies(source, pairing, melody)
    movable = source.backing[:0] if keep_backing else _backing_within(source, bars)
    backing = revoiced(source, lead, movable, np.zeros(len(lead), bool) if quoted is None else quoted)
    in_the_way = holding(song, np.setdiff1d(movable, backing.removed), melody[fresh])

    present = np.ones(len(song.notes), bool)
    present[source.melody.notes] = pairing.heirs >= 0
    present[source.followers.notes] = pairing.heirs[source.followers.leaders] >= 0
    present[backing.removed] = False
    present &= present[source.melody.embellished.owners]
    present[in_the_way] = False
    pitches = follow(source, pairing)
    pitches = resolve(
        song, np.where(song.pitched, playable(pitches + shift), pitches), source.melody.embellished.owners
    )

    # The melody has the first claim on a key, then its doublings, and then the backing.
    added = np.concatenate([melody[fresh], doublings, backing.notes, song.notes[in_the_way]])
    added["pitch"] = playable(added["pitch"] + shift)
    tune, doubled, _, yielding = np.split(added["pitch"], np.cumsum([fresh.sum(), len(doublings), len(backing.notes)]))
    choices = [
        *(tune[:, None] + _OCTAVES).tolist(),
        *doubled[:, None].tolist(),
        *([pitch + shift for pitch in each] for each in backing.choices),
        *yielding[:, None].tolist(),
    ]
    seated = Keyboard(song, pitches, present).seat(added, choices)
    seated[: len(tune)] = True
    melody[fresh] = added[: len(tune)]

    file = edit(
        song,
        pitches,
        removed=np.flatnonzero(~present),
        added=added[seated],
        key_shift=shift,
        syllable_ticks=syllable_ticks(source, pairing, melody["start"]),
        chords=[] if keep_backing else _chord_symbols(source, lead),
    )
    output = reread(song, file)
    notes = np.append(song.notes, added)
    notes["pitch"][: len(pitches)] = pitches
    places = _places(output, notes, np.append(present, seated))

    tune_notes = source.melody.notes[pairing.models]
    tune_notes[fresh] = len(pitches) + np.arange(len(tune))
    followers = Followers(
        places[np.append(source.followers.notes, len(pitches) + len(tune) + np.arange(len(doublings)))],
        np.append(pairing.heirs[source.followers.leaders], leaders),
        np.append(source.followers.rigid, rigid),
    )
    heard = replace(lead, onsets=onsets, durations=_durations(lead, onsets)).transposed(shift)
    return _analysis(source, output, places[tune_notes], followers, heard)


def _backing_within(source: Analysis, bars: Sequence[tuple[int, int]]) -> np.ndarray:
    """The backing notes that start and end in one of some runs of bars; all of them if there are none."""
    if not bars:
        return source.backing
    starts, ends, _ = source.timed(source.backing)
    lines = source.lead.bars
    is_closed = np.ones(len(lines.starts), bool)
    for first, last in bars:
        is_closed[max(first - lines.first, 0) : max(last - lines.first + 1, 0)] = False
    opening, closing = lines.index(starts * STEPS), lines.index(np.maximum(ends * STEPS - _RINGING, starts * STEPS))
    closed_before = np.append(0, np.cumsum(is_closed))
    return source.backing[closed_before[closing + 1] == closed_before[opening]]


def _chord_symbols(source: Analysis, lead: Lead) -> list[tuple[int, int, str]]:
    """The (start tick, end tick, symbol) of each new chord."""
    changes = new_chords(source.lead, lead)
    ticks, keys = source.grid.ticks(changes[:, :2] / STEPS).clip(min=0), lead.tonality.at(changes[:, 0])
    return [
        (start, end, chord_symbol(chord, key_sharps(key)))
        for (start, end), chord, key in zip(ticks.tolist(), changes[:, 2].tolist(), keys.tolist(), strict=True)
    ]


def _places(output: Song, notes: np.ndarray, written: np.ndarray) -> np.ndarray:
    """Where each of some `NOTE`s is among those of the file that was made of the `written` ones; -1 for the others."""

    def order(each: np.ndarray) -> np.ndarray:
        return np.lexsort([each[field] for field in ("end", "pitch", "outlet", "track", "start")])

    places = np.full(len(notes), -1)
    places[np.flatnonzero(written)[order(notes[written])]] = order(output.notes)
    return places


def _durations(lead: Lead, onsets: np.ndarray) -> np.ndarray:
    """The lengths of a melody's notes once swing has moved them to these onsets."""
    gaps = np.append(np.diff(onsets), lead.durations[-1])
    return np.where(lead.durations == lead.gaps, gaps, np.minimum(lead.durations, gaps))


def _analysis(source: Analysis, song: Song, tune: np.ndarray, followers: Followers, lead: Lead) -> Analysis:
    """What is known of the output, given where its melody and followers are; those at -1 are gone."""
    melody = source.melody.moved_to(song, source.grid, tune)
    kept = np.flatnonzero(followers.notes >= 0)
    kept = kept[np.argsort(followers.notes[kept])]
    followers = Followers(followers.notes[kept], followers.leaders[kept], followers.rigid[kept])
    is_backing = song.pitched & melody.embellished.is_plain
    is_backing[tune] = is_backing[followers.notes] = False
    lead = replace(lead, pitches=song.notes["pitch"][tune], velocities=song.notes["velocity"][tune])
    return replace(source, song=song, melody=melody, followers=followers, backing=np.flatnonzero(is_backing), lead=lead)
