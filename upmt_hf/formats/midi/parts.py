"""Which notes make one part. That is one channel of one track, unless a player is spread over several."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.channels import Channels
from upmt_hf.formats.midi.text import plain_words, track_name
from upmt_hf.formats.midi.unpitched import sounds_like_drums
from upmt_hf.formats.song import Part, strand_of
from upmt_hf.theory.indexing import nearest

MAX_PARTS = 512

_TOGETHER, _LEGATO = 1 / 12, 1 / 4  # quarter notes
_SELDOM = 0.25  # the share of notes that may be double stops or ring on
_LONGEST_TURN = 8  # notes in a row on one channel; longer turns are two players' phrases
_WIDEST_MOVE = 7  # semitones, at a change of channel
_FEWEST_ROTATING = 5  # channels
_ECHO_NOTES = 12
_NUMBERING = re.compile(r"\b(\d+|[a-g]|string|str|channel|chan|ch|high|low|st|nd|rd|th)\b")


@dataclass(frozen=True, eq=False)
class _Strand:
    """The notes of one track on one channel, while that is a drum kit or while it is not."""

    part: Part
    outlet: int
    indices: np.ndarray  # into the song's notes
    notes: np.ndarray
    in_zone: bool  # whether the channel is a member of an MPE zone

    @cached_property
    def starts(self) -> np.ndarray:
        return self.notes["start"]


def find_parts(file: smf.MidiFile, channels: Channels, notes: np.ndarray) -> tuple[list[Part], np.ndarray]:
    """The parts in order of track and channel, and the part of each of the `NOTE`s, which are in time order.

    Raises:
        SongError: If there are too many.
    """
    strands = _strands(file, channels, notes)
    # A player's program may be sent on only the first of its channels.
    programs = {strand.part.track: strand.part.program for strand in reversed(strands) if strand.part.program >= 0}

    def kin(strand: _Strand) -> tuple[int, str, int]:
        """What a player's strands share: the port, the name but for its numbering, and the program."""
        stem = " ".join(_NUMBERING.sub("", plain_words(strand.part.name)).split())
        program = strand.part.program if strand.part.program >= 0 else programs.get(strand.part.track, -1)
        return strand.outlet // smf.CHANNELS, stem, program

    players: list[list[_Strand]] = []
    for alike in (lambda strand: (strand.part.track, kin(strand)), kin):  # within a track, then across tracks
        families = defaultdict(list)
        for strand in strands:
            families[alike(strand)].append(strand)
        players += [player for family in families.values() for player in _spread_players(family, file.quarter)]
        strands = [strand for strand in strands if not any(strand in player for player in players)]
    players += [[strand] for strand in strands]
    players.sort(key=lambda player: (player[0].part.track, player[0].outlet))

    parts, owners = [], np.empty(len(notes), int)
    for number, player in enumerate(players):
        part = replace(player[0].part, program=max(player[0].part.program, 0))
        if len(player) > 1:
            part = replace(part, is_drum=False)  # channel 10 takes its turn like any other
        elif not part.is_drum:
            # The name of a track that holds a whole band is the song's.
            is_alone = file.format > 0 and len(np.unique(file.tracks[part.track].messages["channel"])) == 1
            named = part if is_alone else replace(part, name="")
            part = replace(part, is_drum=sounds_like_drums(named, player[0].notes, file.quarter))
        parts.append(part)
        for strand in player:
            owners[strand.indices] = number
    return parts, owners


def _strands(file: smf.MidiFile, channels: Channels, notes: np.ndarray) -> list[_Strand]:
    order = np.argsort(strand_of(notes), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(strand_of(notes)[order])) + 1)
    if len(groups) > MAX_PARTS:
        raise SongError(f"the file has more than the limit of {MAX_PARTS} parts")
    users = np.bincount([notes["outlet"][indices[0]] for indices in groups])
    strands = []
    for indices in groups:
        track, outlet = notes[["track", "outlet"]][indices[0]].tolist()
        is_kit = channels.setting(outlet, "is_drum").at(notes["start"][indices])
        for kit in np.unique(is_kit).tolist():
            own = indices[is_kit == kit]
            first = int(notes["start"][own[0]])
            program = _program(file.tracks[track], channels, outlet, first, is_shared=users[outlet] > 1)
            part = Part(track, outlet % smf.CHANNELS, track_name(file.tracks[track]), program, bool(kit))
            in_zone = bool(channels.setting(outlet, "master").at(first) >= 0)
            strands.append(_Strand(part, outlet, own, notes.take(own), in_zone))
    return strands


def _program(track: smf.Track, channels: Channels, outlet: int, tick: int, *, is_shared: bool) -> int:
    """The program of a track's first note on an outlet, or else the first to come, or -1."""
    if is_shared:  # where all tracks have one channel, each still means its own program
        own = track.messages[
            (track.messages["kind"] == smf.PROGRAM) & (track.messages["channel"] == outlet % smf.CHANNELS)
        ]
        if len(earlier := own["first"][own["tick"] <= tick]):
            return int(earlier[-1]) & 0x7F
    programs = channels.setting(outlet, "program")
    from_now = np.append(programs.at(tick), programs.values[programs.starts > tick])
    if from_now.max() < 0 and (master := int(channels.setting(outlet, "master").at(tick))) >= 0:
        return int(channels.setting(master, "program").at(tick))
    return int(from_now[np.argmax(from_now >= 0)])


def _spread_players(family: list[_Strand], quarter: int) -> list[list[_Strand]]:
    """The groups among kindred strands that are one player each."""
    if not 1 < len(family) <= smf.CHANNELS or len({strand.outlet for strand in family}) < len(family):
        return []
    if len(members := [strand for strand in family if strand.in_zone]) > 1:
        return [members]
    single = [strand for strand in family if _share_together(strand.starts[1:], strand.starts[:-1], quarter) < _SELDOM]
    if _rotates(single):
        return [single]
    if len(single) <= smf.DRUM_CHANNEL:  # too few for channel 10 to be just the next one
        single = [strand for strand in single if not strand.part.is_drum]
    return [group for group in _never_together(single, quarter) if _is_one_line(group, quarter)]


def _share_together(starts: np.ndarray, others: np.ndarray, quarter: int) -> float:
    """The share of notes that start with their counterparts."""
    return int(np.count_nonzero(np.abs(starts - others) <= _TOGETHER * quarter)) / max(len(starts), 1)


def _in_turn(strands: list[_Strand]) -> tuple[np.ndarray, np.ndarray]:
    """The notes of all the strands in the order of their presses, and the strand of each."""
    order = np.argsort(np.concatenate([strand.indices for strand in strands]))
    owners = np.repeat(np.arange(len(strands)), [len(strand.notes) for strand in strands])
    return np.concatenate([strand.notes for strand in strands])[order], owners[order]


def _rotates(strands: list[_Strand]) -> bool:
    """Whether each note takes the next channel whatever its pitch, as from an MPE keyboard that declares no zone."""
    if len(strands) < _FEWEST_ROTATING:
        return False
    notes, owners = _in_turn(strands)
    heights = np.array([strand.notes["key"].mean() for strand in strands])
    in_order = np.mean(np.diff(owners) % len(strands) == 1) > 1 - _SELDOM
    # A choir's voices also come in order, but each keeps to its own height, and they come at once.
    return bool(in_order and (heights[owners].var() < _SELDOM * notes["key"].var() or np.diff(notes["start"]).all()))


def _never_together(strands: list[_Strand], quarter: int) -> list[list[_Strand]]:
    """Groups of strands of which no two often strike together, and none echoes another."""

    def are_rivals(smaller: _Strand, larger: _Strand) -> bool:
        closest = larger.starts[nearest(larger.starts, smaller.starts)]
        opening = smaller.notes["key"][:_ECHO_NOTES]
        echoes = len(set(opening.tolist())) > 2 and np.array_equal(opening, larger.notes["key"][:_ECHO_NOTES])
        return echoes or _share_together(smaller.starts, closest, quarter) > _SELDOM

    by_size = sorted(strands, key=lambda strand: len(strand.notes))
    rivals = {pair for pair in combinations(by_size, 2) if are_rivals(*pair)}
    groups: list[list[_Strand]] = []
    for strand in reversed(by_size):
        if home := next((group for group in groups if not any((strand, other) in rivals for other in group)), None):
            home.append(strand)
        else:
            groups.append([strand])
    return [sorted(group, key=strands.index) for group in groups]


def _is_one_line(strands: list[_Strand], quarter: int) -> bool:
    """Whether the strands pass one line between them note by note, as a guitar's strings do."""
    is_one_track = len({strand.part.track for strand in strands}) == 1
    if len(strands) < (2 if is_one_track or strands[0].part.name else 3):
        return False
    notes, owners = _in_turn(strands)
    changes = np.flatnonzero(np.diff(owners))
    turns = np.diff(changes, prepend=-1, append=len(notes) - 1)
    rings_on = notes["end"][changes] - notes["start"][changes + 1] > _LEGATO * quarter
    is_stepwise = np.median(np.abs(np.diff(notes["key"])[changes])) <= _WIDEST_MOVE
    is_single = len(strands) > 2 or rings_on.mean() < _SELDOM  # two that overlap are a duet
    return np.quantile(turns, _SELDOM) <= _LONGEST_TURN and is_stepwise and is_single
