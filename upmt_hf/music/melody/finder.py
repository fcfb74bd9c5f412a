"""Which notes of a song are its melody."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from upmt_hf.errors import OptionError, SongError
from upmt_hf.formats.song import Song
from upmt_hf.music.melody import WEIGHTS, hints
from upmt_hf.music.melody.embellishment import Embellishments, find_embellishments
from upmt_hf.music.melody.handover import carriers, fill_rests, join
from upmt_hf.music.melody.parts import part_graph, stretch_of
from upmt_hf.music.melody.separation import separate
from upmt_hf.music.melody.voice import in_order, timed_notes, top_line
from upmt_hf.music.network import probabilities, score
from upmt_hf.music.time.grid import Grid

Track = int | Literal["busiest"] | None

MIN_NOTES = 12
MIN_NAMED_NOTES = 6  # a part that is named the melody may be a single line, such as one that was hummed
_MAX_CANDIDATES = 32  # the busiest parts; keeps the work linear in the song
_SOLO = 0.8  # a part with this share of the notes is its own accompaniment
_ALONE = 0.9  # a line with this share of its part has no accompaniment there
_SOMEONE = 0.5  # log odds; the fitted network is too ready to hear no melody in a stretch
_SCALE_RUN = 7  # steps one way that make a scale
_CLEAR_LEAD = 3  # times the chances of the closest rival
_CLEAR_CHANCE = 0.7  # in the mean, of the parts that play the melody
_SAME_TUNE = 0.5  # of a part's notes
_SCALE_STEP = 3  # semitones at most
_MOST_LISTED = 20  # parts in a message


@dataclass(frozen=True, eq=False)
class Melody:
    """The melody and how it was chosen.

    Attributes:
        notes: Indices into `Song.notes`, one an onset, in time order.
        part: Index of the part that carries most of it.
        reason: Why that part, in a few words, and which parts take the melody over.
        runner_up: The next likeliest part, if any.
        certain: False when the choice was close, or when no part sounds much like a tune.
        embellished: What embellishes each note of the song.
    """

    notes: np.ndarray
    part: int
    reason: str
    runner_up: int | None
    certain: bool
    embellished: Embellishments

    @property
    def starts(self) -> np.ndarray:
        """The tick at which each note is heard to start: that of its ornament, if the ornament takes the beat."""
        return self.embellished.starts[self.notes]

    @property
    def ends(self) -> np.ndarray:
        """The tick at which each note ends, with its trill."""
        return self.embellished.ends[self.notes]

    def moved_to(self, song: Song, grid: Grid, notes: np.ndarray) -> Self:
        """The same choice in an edited copy of the song, where these notes are the melody."""
        return replace(self, notes=notes, embellished=find_embellishments(song, grid, plain=notes))


class _Choice(NamedTuple):
    """A melody as `TIMED` notes, and how it was chosen, as in `Melody`."""

    line: np.ndarray
    reason: str
    runner_up: int | None = None
    certain: bool = True


def find_melody(song: Song, grid: Grid, track: Track = None) -> Melody:
    """Find the melody.

    Args:
        song: The notes.
        grid: Their beat.
        track: The number of the part to take it from, counted from 1, or "busiest" for the paper's choice: the
            pitched part with the most notes.

    Raises:
        OptionError: If `track` is not a pitched part.
        SongError: If there is no tune.
    """
    if not song.pitched.any():
        raise SongError(f"{song.name}: the file has only drums")
    embellished = find_embellishments(song, grid)
    parts = _by_part(song, timed_notes(song, grid, np.flatnonzero(song.pitched), embellished))
    line, reason, runner_up, certain = _found(song, grid, parts) if track is None else _asked(song, parts, track)
    counts = np.bincount(song.notes["part"][line["index"]])
    main = int(counts.argmax())
    if others := [str(part + 1) for part in np.flatnonzero(counts) if part != main]:
        reason += f"; handed to part{'s' * (len(others) > 1)} {', '.join(others)} in places"
    return Melody(line["index"], main, reason, None if runner_up == main else runner_up, certain, embellished)


def _is_labelled(song: Song, part: int) -> bool:
    return song.parts[part].name.strip().casefold() == "melody"


def _asked(song: Song, parts: dict[int, np.ndarray], track: int | str) -> _Choice:
    part = _requested(song, parts, track)
    line = top_line(parts[part]) if _is_labelled(song, part) else _tune_in(song, parts[part])
    _require_tune(f"{song.name}, part {part + 1}", line)
    return _Choice(line, "the busiest part" if track == "busiest" else "your choice")


def _found(song: Song, grid: Grid, parts: dict[int, np.ndarray]) -> _Choice:
    labelled = [part for part in parts if _is_labelled(song, part)]
    # A name that all the parts of one track share, with no others beside them, is the title of the file.
    is_title = len(labelled) == len(parts) > 1 and len({song.parts[part].track for part in parts}) == 1
    if labelled and not is_title:
        line = top_line(in_order(np.concatenate([parts[part] for part in labelled])))
        line = _completed(song, line, parts, hints.says_melody)
        _require_tune(f"{song.name}, part {labelled[0] + 1}", line, MIN_NAMED_NOTES)
        return _Choice(line, "its name")

    tuneful = _candidates(song, parts)
    if len(tuneful) > 1:
        choice = _weighed(song, grid, tuneful)
    else:
        notes = next(iter((tuneful or parts).values()))
        line = _tune_in(song, notes)
        alone = len(line) >= _ALONE * len(notes)
        reason = "the only part with a tune" + ("" if alone else ", picked out of its accompaniment")
        choice = _Choice(line, reason, certain=alone)
    line = _completed(song, choice.line, parts, lambda name: hints.name_weight(name) >= hints.DECISIVE / 2)
    _require_tune(song.name, line)
    return choice._replace(line=line)


def _completed(song: Song, line: np.ndarray, parts: dict[int, np.ndarray], leads: Callable[[str], bool]) -> np.ndarray:
    """A line whose track is named as the lead, with its rests filled from other tracks that are, such as "Melody 2"."""
    main = song.parts[np.bincount(song.notes["part"][line["index"]]).argmax()]
    if leads(main.name):
        for part, notes in list(parts.items())[:_MAX_CANDIDATES]:
            if song.parts[part].track != main.track and leads(song.parts[part].name):
                line = fill_rests(line, top_line(notes) if hints.says_melody(main.name) else _tune_in(song, notes))
    return line


def _by_part(song: Song, notes: np.ndarray) -> dict[int, np.ndarray]:
    """Each part's `TIMED` notes, busiest first, in an order that owes nothing to the order of tracks."""
    owners = song.notes["part"][notes["index"]]
    order = np.argsort(owners, kind="stable")
    numbers, firsts = np.unique(owners[order], return_index=True)
    parts = dict(zip(numbers.tolist(), np.split(notes.take(order), firsts[1:]), strict=True))

    def rank(part: int) -> tuple[int, int, float, int]:
        return -len(parts[part]), -parts[part]["pitch"].sum(), parts[part]["start"].sum(), song.parts[part].channel

    return {part: parts[part] for part in sorted(parts, key=rank)}


def _requested(song: Song, parts: dict[int, np.ndarray], track: int | str) -> int:
    if track == "busiest":
        return next(iter(parts))
    numbers = [part + 1 for part in sorted(parts)]
    if track in numbers:
        return int(track) - 1
    cause = f"part {track} is drums" if track in range(1, len(song.parts) + 1) else f"there is no part {track!r}"
    allowed = ", ".join(map(str, numbers if len(numbers) <= _MOST_LISTED else [*numbers[:3], "...", numbers[-1]]))
    raise OptionError(f"{song.name}: {cause}; choose {allowed} or 'busiest'")


def _candidates(song: Song, parts: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """The parts that could hold a tune. Of exact copies, which would mask each other, the best named one stands."""
    copies: dict[bytes, list[int]] = {}
    for part, notes in list(parts.items())[:_MAX_CANDIDATES]:
        if not _flaw(top_line(notes)):
            copies.setdefault(notes["start"].tobytes() + notes["pitch"].tobytes(), []).append(part)

    def promise(part: int) -> float:
        return hints.name_weight(song.parts[part].name) + hints.program_weight(song.parts[part].program)

    return {part: parts[part] for part in (max(same, key=promise) for same in copies.values())}


def _weighed(song: Song, grid: Grid, parts: dict[int, np.ndarray]) -> _Choice:
    """Weigh the parts against each other stretch by stretch, and follow the melody through them."""
    numbers, notes = list(parts), list(parts.values())
    syllables = hints.syllable_times(song, grid)
    named = np.array([hints.name_weight(song.parts[part].name) for part in numbers])
    sung = np.array([hints.lyrics_weight(syllables, top_line(part)["start"]) for part in notes])
    played = np.array([hints.program_weight(song.parts[part].program) for part in numbers])
    said = named + sung
    # The file's word lifts a part a little and lowers its rivals a lot, so that they do not fill its rests.
    said -= max(said.max() - hints.DECISIVE / 4, 0)
    leaning = said + played + _SOMEONE

    graph, owners = part_graph(notes)
    chances = np.full((graph.groups.max() + 1, len(notes)), np.nan)
    chances[graph.groups, owners] = probabilities(score(WEIGHTS / "parts.npz", graph) + leaning[owners], graph.groups)
    totals = np.nansum(chances, axis=0)
    carrier = carriers(chances, int(totals.argmax()))
    line = top_line(join({i: _tune_in(song, notes[i]) for i in np.unique(carrier).tolist()}, carrier))
    if _flaw(line):
        line = _tune_in(song, notes[totals.argmax()])

    counts = np.bincount(song.notes["part"][line["index"]], minlength=len(song.parts))[numbers]
    main = int(counts.argmax())
    runner_up = next(i for i in np.argsort(-totals, kind="stable").tolist() if i != main)
    # A part that plays the same tune is no rival, however the chances are shared between them.
    allied = np.array([_shared(top_line(part), line) >= _SAME_TUNE for part in notes]) | (counts > 0)
    support = np.nansum(chances[np.unique(stretch_of(line))][:, allied], axis=1)
    certain = support.mean() >= _CLEAR_CHANCE and support.sum() >= _CLEAR_LEAD * totals[~allied].max(initial=0)

    reason = "it sounds most like a tune"
    if named[main] - named[runner_up] >= hints.DECISIVE / 2:
        reason = "its name"
    elif sung[main] - sung[runner_up] >= hints.DECISIVE / 4:
        reason = "the lyrics fall on its notes"
    return _Choice(line, reason, numbers[runner_up], bool(certain))


def _shared(line: np.ndarray, other: np.ndarray) -> float:
    """The share of a line's notes that the other plays too, in any octave."""
    own, theirs = (np.rint(notes["start"] * 4) * 12 + notes["pitch"] % 12 for notes in (line, other))
    return float(np.isin(own, theirs).mean())


def _tune_in(song: Song, notes: np.ndarray) -> np.ndarray:
    line = separate(notes, accompanied=len(notes) < _SOLO * int(song.pitched.sum()))
    return top_line(notes if _flaw(line) else line)


def _require_tune(where: str, line: np.ndarray, fewest: int = MIN_NOTES) -> None:
    if flaw := _flaw(line, fewest):
        raise SongError(f"{where}: {flaw}")


def _flaw(line: np.ndarray, fewest: int = MIN_NOTES) -> str | None:
    """Why a line is no tune, if it is none."""
    if len(line) < fewest:
        return f"too few notes to be a tune: {len(line)} in a row, where {fewest} are needed"
    moves = np.diff(line["pitch"])
    moves = moves[moves != 0]
    if len(moves) < 2:
        return "too few different notes to be a tune: it only repeats a pitch"
    runs = np.diff(np.flatnonzero(np.diff(np.sign(moves), prepend=0, append=0)))
    if len(runs) <= 2 and runs.min() >= _SCALE_RUN and np.abs(moves).max() <= _SCALE_STEP:
        return "the notes are a scale, not a tune"
    return None
