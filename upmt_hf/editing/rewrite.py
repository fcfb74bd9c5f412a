"""Putting a new melody into the file that the old one came from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from upmt_hf.editing.backing import new_chords, revoiced
from upmt_hf.editing.changes import note_order
from upmt_hf.editing.collisions import resolve
from upmt_hf.editing.keyboard import Keyboard, holding
from upmt_hf.editing.melody.feel import played
from upmt_hf.editing.melody.followers import copies, follow
from upmt_hf.editing.melody.lyrics import syllable_ticks
from upmt_hf.editing.melody.pairing import Pairing
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.midi.reader import reread
from upmt_hf.formats.midi.symbols import Chords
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
    song, pairing = source.song, _paired(source, lead)
    fresh = ~pairing.stays
    melody, onsets = played(source, pairing, as_written)
    doublings, leaders, rigid = copies(source, pairing, melody)
    movable = source.backing[:0] if keep_backing else _backing_within(source, bars)
    backing = revoiced(source, lead, movable, np.zeros(len(lead), bool) if quoted is None else quoted)
    in_the_way = holding(song, np.setdiff1d(movable, backing.removed), melody[fresh])

    # The melody has the first claim on a key, then its doublings, and then the backing.
    revision = _Revision(source, pairing, np.append(backing.removed, in_the_way), shift)
    tune = source.melody.notes[pairing.models]
    tune[fresh] = revision.add(melody[fresh], _octave_choices(lead)[fresh].tolist(), at_any_cost=True)
    doubled = revision.add(doublings)
    revision.add(backing.notes, backing.choices)
    revision.add(song.notes[in_the_way])

    syllables = syllable_ticks(source, pairing, revision.notes["start"][tune])
    output, places = revision.written(syllables, [] if keep_backing else _chord_symbols(source, lead))
    followers = Followers(
        places[np.append(source.followers.notes, doubled)],
        np.append(pairing.heirs[source.followers.leaders], leaders),
        np.append(source.followers.rigid, rigid),
    )
    heard = replace(lead, onsets=onsets, durations=_durations(lead, onsets)).transposed(shift)
    return _analysis(source, output, places[tune], followers, heard)


def _paired(source: Analysis, lead: Lead) -> Pairing:
    """Unless only pitches change in the whole song, a line gives up its old events rather than one of its pitches."""
    pairing = Pairing(source.lead, lead)
    if pairing.in_old_rhythm.all():
        return pairing
    pitches = resolve(source.song, playable(follow(source, pairing)))[source.melody.notes[pairing.models]]
    return replace(pairing, crowded=pairing.stays & (pitches != lead.pitches))


class _Revision:
    """A song's notes at their new pitches, followed by the notes that are added to it.

    Attributes:
        notes: A `NOTE` array, already moved by the shift.
        present: Which of them the output will have.
    """

    def __init__(self, source: Analysis, pairing: Pairing, removed_backing: np.ndarray, shift: int) -> None:
        song, owners = source.song, source.melody.embellished.owners
        self._song, self._shift = song, shift
        present = np.ones(len(song.notes), bool)
        present[source.melody.notes] = pairing.heirs >= 0
        present[source.followers.notes] = pairing.heirs[source.followers.leaders] >= 0
        present[removed_backing] = False
        self.present = present & present[owners]
        self.notes = song.notes.copy()
        pitches = follow(source, pairing)
        self.notes["pitch"] = resolve(song, np.where(song.pitched, playable(pitches + shift), pitches), owners)
        self._keyboard = Keyboard(song, self.notes["pitch"], self.present)

    def add(self, notes: np.ndarray, choices: list[list[int]] | None = None, at_any_cost: bool = False) -> np.ndarray:
        """Add those of some `NOTE`s that find a free key, or all `at_any_cost`. Returns their indices into `notes`."""
        wanted = notes["pitch"][:, None].tolist() if choices is None else choices
        notes = notes.copy()
        notes["pitch"] = playable(notes["pitch"] + self._shift)
        seated = self._keyboard.seat(notes, ([pitch + self._shift for pitch in each] for each in wanted))
        self.notes, self.present = np.append(self.notes, notes), np.append(self.present, seated | at_any_cost)
        return np.arange(len(self.notes) - len(notes), len(self.notes))

    def written(self, syllables: np.ndarray | None, chords: Chords) -> tuple[Song, np.ndarray]:
        """The output, and where each of `notes` is among its notes, or -1."""
        song, count = self._song, len(self._song.notes)
        file = edit(
            song,
            self.notes["pitch"][:count],
            removed=np.flatnonzero(~self.present[:count]),
            added=self.notes[count:][self.present[count:]],
            key_shift=self._shift,
            syllable_ticks=syllables,
            chords=chords,
        )
        output, places = reread(song, file), np.full(len(self.notes), -1)
        places[np.flatnonzero(self.present)[note_order(self.notes[self.present])]] = note_order(output.notes)
        return output, places


def _octave_choices(lead: Lead) -> np.ndarray:
    """Each note's pitch and its octaves, by how far they leave the melody's compass, which may be a singer's."""
    choices = lead.pitches[:, None] + _OCTAVES
    overreach = np.abs(choices - choices.clip(lead.pitches.min(), lead.pitches.max()))
    return np.take_along_axis(choices, overreach.argsort(axis=1, kind="stable"), axis=1)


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


def _chord_symbols(source: Analysis, lead: Lead) -> Chords:
    """The (start tick, end tick, symbol) of each new chord."""
    changes = new_chords(source.lead, lead)
    ticks, keys = source.grid.ticks(changes[:, :2] / STEPS).clip(min=0), lead.tonality.at(changes[:, 0])
    return [
        (start, end, chord_symbol(chord, key_sharps(key)))
        for (start, end), chord, key in zip(ticks.tolist(), changes[:, 2].tolist(), keys.tolist(), strict=True)
    ]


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
