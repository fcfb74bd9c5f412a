"""Changing a song's notes in the bytes of its file, so that everything else stays as it was."""

from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.channels import WHEEL_CENTRE, semitones_bent
from upmt_hf.formats.midi.splice import Splice
from upmt_hf.formats.midi.symbols import Chords, find_symbols, revised
from upmt_hf.formats.midi.text import find_lyrics
from upmt_hf.formats.song import NEVER, NOTE, Song
from upmt_hf.theory.keys import playable
from upmt_hf.theory.spelling import MOST_SHARPS, moved_signature
from upmt_hf.theory.timeline import Timeline

_VIBRATO = 40  # cents; a wider bend would take a new note to another pitch


def edit(
    song: Song,
    pitches: np.ndarray,
    *,
    removed: np.ndarray | None = None,
    added: np.ndarray | None = None,
    key_shift: int = 0,
    syllable_ticks: np.ndarray | None = None,
    chords: Chords = (),
) -> bytes:
    """The song's file with other notes.

    New pitches change key bytes and nothing else. Only a track that loses or gains events is encoded again, with its
    other events at their ticks. The caller keeps notes off each other's keys.

    Args:
        song: The song.
        pitches: A sounding pitch from 0 to 127 for each of `song.notes`.
        removed: Indices into `song.notes` of notes to leave out.
        added: A `NOTE` array of notes to put in: copies of the song's notes, whose track and channel they keep, with
            any start, end, sounding pitch and velocity.
        key_shift: Semitones by which to move the key signatures and chord symbols.
        syllable_ticks: A new tick for each of `song.syllables`.
        chords: New chord symbols, in the old key, over spans of ticks. A file that has no symbols gets none.
    """
    added = np.empty(0, NOTE) if added is None else added.copy()
    sounding = np.append(pitches, added["pitch"])
    if len(pitches) != len(song.notes) or sounding.min() < 0 or sounding.max() > 127:
        raise ValueError("every note needs a pitch from 0 to 127")
    gone = np.zeros(len(pitches), bool)
    gone[np.asarray([] if removed is None else removed, int)] = True
    keys = playable(song.notes["key"] + pitches - song.notes["pitch"])

    splice = Splice(song.file)
    offsets, owners = _key_bytes(song)
    splice.patch(offsets, keys[owners])
    for offset in offsets[gone[owners]].tolist():
        splice.replace(offset + 2, [])
    added["start"] = np.maximum(added["start"], 0)
    added["key"] = playable(added["pitch"] - _steady_bends(splice, song, added, song.notes[~gone]))
    for track, outlet, *note in added[["track", "outlet", "start", "end", "key", "velocity"]].tolist():
        splice.add(track, smf.note(outlet % smf.CHANNELS, *note))
    _divert_stray_releases(splice, song, keys, added)

    if key_shift % 12:
        _shift_key_signatures(splice, key_shift)
    if key_shift % 12 or chords:
        _revise_symbols(splice, chords, key_shift)
    if syllable_ticks is not None and song.syllables:
        _move_lyrics(splice, np.asarray(syllable_ticks))
    return splice.result()


def keep(song: Song, notes: np.ndarray) -> bytes:
    """The song's file with only these of its notes, at the same ticks, and the keyswitches that govern them."""
    switches = ~song.audible & np.isin(song.outlets, song.outlets[notes])
    return edit(song, song.notes["pitch"], removed=np.setdiff1d(np.flatnonzero(~switches), notes))


def _key_bytes(song: Song) -> tuple[np.ndarray, np.ndarray]:
    """The offset of the key in each press, release and polyphonic aftertouch, and the note that it belongs to."""
    notes, messages = song.notes, song.channels.messages
    released = np.flatnonzero(notes["off"] >= 0)
    offsets, owners = [notes["on"], notes["off"][released]], [np.arange(len(notes)), released]
    if smf.AFTERTOUCH in messages["kind"]:
        pressed = dict(zip(notes["on"].tolist(), range(len(notes)), strict=True))
        latest, touches = {}, []
        for kind, outlet, key, offset in messages[["kind", "outlet", "first", "offset"]].tolist():
            if offset in pressed:
                latest[outlet, key] = pressed[offset]
            elif kind == smf.AFTERTOUCH and (outlet, key) in latest:
                touches.append((offset, latest[outlet, key]))
        touched = np.array(touches, int).reshape(-1, 2)
        offsets.append(touched[:, 0])
        owners.append(touched[:, 1])
    return np.concatenate(offsets), np.concatenate(owners)


def _steady_bends(splice: Splice, song: Song, added: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Hold the wheel at rest under new notes, since its gestures were meant for the old ones.

    Returns:
        The semitones by which each added note will still be bent, by tunings or for the sake of a kept note.
    """
    channels, bends = song.channels, np.zeros(len(added), int)
    for outlet in filter(channels.is_bent, np.unique(added["outlet"]).tolist()):
        own = np.flatnonzero(added["outlet"] == outlet)
        old, wheel = song.notes[song.outlets == outlet], channels.wheel(outlet)
        rest = Timeline.constant(np.quantile(wheel.at((old["start"] + old["end"]) // 2), 0.5, method="lower"))
        bend, at_rest = channels.bend(outlet), channels.bend(outlet, rest)
        gestures = [
            (start, end)
            for start, end in _apart_from(added[own], kept[kept["outlet"] == outlet])
            if any(abs(cents - at_rest.at(tick)) > _VIBRATO for tick, _, cents in bend.spans(start, end))
        ]
        turns, track = channels.turns(outlet), int(added["track"][own[0]])
        for start, end in gestures:
            for offset in turns["offset"][slice(*np.searchsorted(turns["tick"], [start, end]))].tolist():
                splice.replace(offset + 2, [])
        positions = {end: wheel.at(end) for _, end in gestures} | {start: rest.at(start) for start, _ in gestures}
        for tick, position in positions.items():
            high, low = divmod(int(position) + WHEEL_CENTRE, 128)
            splice.add(track, [(tick, bytes([smf.BEND | outlet % smf.CHANNELS, low, high]))])

        edges = np.array(gestures, int).ravel()
        ticks = np.unique(np.concatenate([bend.starts, at_rest.starts, edges]))
        is_steadied = np.searchsorted(edges, ticks, side="right") % 2 == 1
        heard = Timeline.of(ticks, np.where(is_steadied, at_rest.at(ticks), bend.at(ticks)))
        notes = np.append(added[own], kept[kept["outlet"] == outlet])
        bends[own] = semitones_bent(heard, notes["start"], notes["end"])[: len(own)]
    return bends


def _apart_from(notes: np.ndarray, others: np.ndarray) -> Iterator[tuple[int, int]]:
    """The (start, end) of each stretch in which some of the notes sound and none of the others."""
    ticks = np.unique([edge for each in (notes, others) for edge in (*each["start"], *each["end"])])
    alone = (_sounding(notes, ticks) > 0) & (_sounding(others, ticks) == 0)
    return zip(*ticks[np.flatnonzero(np.diff(alone, prepend=False))].reshape(-1, 2).T.tolist(), strict=True)


def _sounding(notes: np.ndarray, ticks: np.ndarray, *, to_their_ends: bool = False) -> np.ndarray:
    """How many of the notes sound at each tick."""
    ended = np.searchsorted(np.sort(notes["end"]), ticks, side="left" if to_their_ends else "right")
    return np.searchsorted(np.sort(notes["start"]), ticks, side="right") - ended


def _divert_stray_releases(splice: Splice, song: Song, keys: np.ndarray, added: np.ndarray) -> None:
    """Give a silent key to each release that ended no note and would now cut a new one short."""
    if not len(song.strays):
        return
    notes = np.append(song.notes, added)
    notes["key"][: len(keys)] = keys
    notes["end"][: len(keys)][song.notes["off"] < 0] = NEVER
    is_new = np.append(keys != song.notes["key"], np.ones(len(added), bool))

    def held(among: np.ndarray, key: int, strays: np.ndarray) -> np.ndarray:
        return _sounding(among[among["key"] == key], strays["tick"], to_their_ends=True) > 0

    for outlet in np.intersect1d(song.strays["outlet"], notes["outlet"][is_new]):
        strays, here = song.strays[song.strays["outlet"] == outlet], notes["outlet"] == outlet
        cutting = np.zeros(len(strays), bool)
        for key in np.unique(strays["first"]):
            cutting |= (strays["first"] == key) & held(notes[here & is_new], key, strays)
        strays, playing = strays[cutting], notes[here]
        for key in range(128 if len(strays) else 0):
            is_held = held(playing, key, strays)
            splice.patch(strays["offset"][~is_held], key)
            strays = strays[is_held]


def _shift_key_signatures(splice: Splice, semitones: int) -> None:
    for event in splice.file.metas(smf.KEY):
        sharps = int.from_bytes(event.payload[:1], signed=True)
        if len(event.payload) == 2 and event.payload[1] < 2 and abs(sharps) <= MOST_SHARPS:
            splice.patch(event.end - 2, moved_signature(sharps, semitones) & 0xFF)


def _revise_symbols(splice: Splice, chords: Chords, semitones: int) -> None:
    for chart in find_symbols(splice.file):
        kept, added = revised(chart, chords, semitones)
        for symbol, chord in zip(chart, kept, strict=True):
            if chord != symbol.chord:
                splice.replace(symbol.event.end, [(symbol.event.tick, symbol.message(chord))] if chord else [])
        splice.add(chart[0].track, [(tick, chart[0].message(chord)) for tick, chord in added])


def _move_lyrics(splice: Splice, ticks: np.ndarray) -> None:
    """Move each syllable to its tick, and keep each line break between its syllables."""
    lyrics = [lyric for lyric in find_lyrics(splice.file) if not lyric.event.payload.startswith(b"%")]
    if len(ticks) != sum(bool(syllable) for _, syllable in lyrics):
        raise ValueError("every syllable needs a tick")
    bounds, sung = [0, *ticks.tolist(), NEVER], 0
    for event, syllable in lyrics:
        sung += bool(syllable)
        tick = bounds[sung] if syllable else min(max(event.tick, bounds[sung]), bounds[sung + 1])
        if tick != event.tick:
            splice.replace(event.end, [(tick, smf.meta(event.data[0], event.payload))])
