"""Changing a song's notes in the bytes of its file, so that everything else stays as it was."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.symbols import Symbol, find_symbols, transposed
from upmt_hf.formats.midi.text import find_lyrics
from upmt_hf.formats.song import NEVER, NOTE, Song

Chords = Sequence[tuple[int, int, str]]  # (start tick, end tick, symbol)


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

    New pitches change key bytes and nothing else. Only a track that loses or gains notes is encoded again, with its
    other events at their ticks. Keeping notes off each other's keys is the job of `collisions`.

    Args:
        song: The song.
        pitches: A pitch from 0 to 127 for each of `song.notes`.
        removed: Indices into `song.notes` of notes to leave out.
        added: A `NOTE` array of notes to put in; `on` and `off` are not used.
        key_shift: Semitones by which to move the key signatures and chord symbols.
        syllable_ticks: A new tick for each of `song.syllables`.
        chords: New chord symbols, in the old key, over spans of ticks. A file that has no symbols gets none.
    """
    pitches = np.asarray(pitches)
    added = np.empty(0, NOTE) if added is None else added
    keys = np.append(pitches, added["pitch"])
    if len(pitches) != len(song.notes) or keys.min() < 0 or keys.max() > 127:
        raise ValueError("every note needs a pitch from 0 to 127")
    gone = np.zeros(len(pitches), bool)
    gone[np.asarray([] if removed is None else removed, int)] = True

    raw = bytearray(song.file.raw)
    dropped: dict[int, set[int]] = defaultdict(set)
    for track, index, note in _note_events(song, gone | (pitches != song.notes["pitch"])):
        raw[song.file.tracks[track].events[index].end - 2] = pitches[note]
        if gone[note]:
            dropped[track].add(song.file.tracks[track].events[index].end)
    _divert_stray_releases(raw, song, pitches, added)
    if key_shift % 12:
        _shift_key_signatures(raw, song.file, key_shift)

    new = _new_messages(song, added)
    for track, event, messages in [*_moved_lyrics(song, syllable_ticks), *_new_symbols(song, chords, key_shift)]:
        dropped[track].add(event.end)
        new[track] += messages
    for number in sorted(dropped.keys() | new.keys(), reverse=True):  # from the back, so that offsets stay true
        chunk = song.file.tracks[number]
        raw[chunk.start - 8 : chunk.end] = _encode(raw, chunk, dropped[number], new[number])
    _resize_wrapper(raw, song.file)
    return bytes(raw)


def keep(song: Song, notes: np.ndarray) -> bytes:
    """The song's file with only these of its notes, at the same ticks."""
    return edit(song, song.notes["pitch"], removed=np.setdiff1d(np.arange(len(song.notes)), notes))


def _note_events(song: Song, chosen: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The (track, event index, note) of each press, release and polyphonic aftertouch of the notes in a mask."""
    owners: dict[int, dict[int, int]] = defaultdict(dict)
    columns = (np.arange(len(chosen)), song.tracks, song.notes["on"], song.notes["off"])
    for note, track, on, off in np.column_stack(columns)[chosen].tolist():
        owners[track] |= {on: note, off: note}
    for track, owner in owners.items():
        latest: dict[tuple[int, int], int | None] = {}
        for index, (_, status, data, _) in enumerate(song.file.tracks[track].events):
            note = owner.get(index)
            if status & 0xF0 == smf.NOTE_ON and data[1]:
                latest[status & 0x0F, data[0]] = note
            elif status & 0xF0 == smf.AFTERTOUCH:
                note = latest.get((status & 0x0F, data[0]))
            if note is not None:
                yield track, index, note


def _divert_stray_releases(raw: bytearray, song: Song, pitches: np.ndarray, added: np.ndarray) -> None:
    """Give a silent key to each release that ended no note and would now cut a new one short."""
    notes = np.append(song.notes, added)
    notes["pitch"][: len(pitches)] = pitches
    notes["end"][: len(pitches)][song.notes["off"] < 0] = NEVER
    is_new = np.append(pitches != song.notes["pitch"], np.ones(len(added), bool))
    channels = np.array([part.outlet for part in song.parts])[notes["part"]]
    for channel in np.intersect1d(song.strays["outlet"], channels[is_new]):
        strays, here = song.strays[song.strays["outlet"] == channel], channels == channel
        cutting = np.zeros(len(strays), bool)
        for key in np.unique(strays["pitch"]):
            cutting |= (strays["pitch"] == key) & _held(notes[here & is_new], key, strays["tick"])
        strays, playing = strays[cutting], notes[here]
        for key in range(128 if len(strays) else 0):
            held = _held(playing, key, strays["tick"])
            for offset in strays["offset"][~held]:
                raw[offset] = key
            strays = strays[held]


def _held(notes: np.ndarray, key: int, ticks: np.ndarray) -> np.ndarray:
    """Whether one of the notes touches the key at each tick."""
    notes = notes[notes["pitch"] == key]
    return np.searchsorted(np.sort(notes["start"]), ticks, side="right") > np.searchsorted(np.sort(notes["end"]), ticks)


def _shift_key_signatures(raw: bytearray, file: smf.MidiFile, semitones: int) -> None:
    for track in file.tracks:
        for _, status, data, end in track.events:
            if status == smf.META and data[0] == smf.KEY and len(data) == 3 and data[2] < 2:
                sharps = int.from_bytes(data[1:2], signed=True)
                if abs(sharps) <= 7:
                    raw[end - 2] = smf.plainest_signature(sharps + 7 * semitones) & 0xFF


def _moved_lyrics(song: Song, ticks: np.ndarray | None) -> Iterator[tuple[int, smf.Event, smf.Messages]]:
    """Each lyric event and what replaces it. A line break stays between its syllables."""
    if ticks is None or list(ticks) == [tick for tick, _ in song.syllables]:
        return
    lyrics = [lyric for lyric in find_lyrics(song.file) if not lyric.event.payload.startswith(b"%")]
    new = np.interp([event.tick for event, _ in lyrics], [tick for tick, _ in song.syllables], ticks, left=0)
    starts = [track.start for track in song.file.tracks]
    for (event, _), tick in zip(lyrics, np.rint(new).astype(int).tolist(), strict=True):
        yield int(np.searchsorted(starts, event.end)) - 1, event, [(tick, smf.meta(event.data[0], event.payload))]


def _new_symbols(song: Song, chords: Chords, shift: int) -> Iterator[tuple[int, smf.Event, smf.Messages]]:
    """Each chord symbol's event and what replaces it."""
    fifths = smf.plainest_signature(7 * shift)
    for chart in find_symbols(song.file) if chords or fifths else ():
        messages = [(tick, chart[0].message(transposed(chord, fifths))) for tick, chord in _overlaid(chart, chords)]
        yield chart[0].track, chart[0].event, messages
        yield from ((symbol.track, symbol.event, []) for symbol in chart[1:])


def _overlaid(chart: list[Symbol], chords: Chords) -> list[tuple[int, str]]:
    timeline = [(symbol.event.tick, symbol.chord) for symbol in chart]
    for start, end, chord in sorted(chords):
        resumed = [(end, old) for tick, old in timeline if tick <= end][-1:]
        timeline = [
            *(e for e in timeline if e[0] < start),
            (start, chord),
            *resumed,
            *(e for e in timeline if e[0] > end),
        ]
    return timeline


def _new_messages(song: Song, added: np.ndarray) -> dict[int, smf.Messages]:
    new: dict[int, smf.Messages] = defaultdict(list)
    for number, start, end, pitch, velocity, _, _ in added.tolist():
        part = song.parts[number]
        new[part.track] += smf.note(part.channel, max(start, 0), end, pitch, velocity)
    return new


def _encode(raw: bytearray, track: smf.Track, dropped: set[int], new: smf.Messages) -> bytes:
    """The track's chunk. On each tick new releases come first and new presses last."""
    messages = [message for message in new if message[1][0] < smf.NOTE_ON]
    at = track.start
    for event in track.events:
        if event.end not in dropped and not event.ends_track:
            written = bytes(raw[smf.read_quantity(raw, at)[1] : event.end])
            # The event that a running status leaned on may be gone.
            messages.append((event.tick, written if written[0] & 0x80 else bytes([event.status]) + written))
        at = event.end
    messages += sorted((message for message in new if message[1][0] >= smf.NOTE_ON), key=lambda m: m[1][0] < smf.META)
    last = track.events[-1]
    tail = bytes(raw[last.end : track.end]) if last.ends_track else b""
    return smf.track_chunk(sorted(messages, key=lambda message: message[0]), last.tick, tail)


def _resize_wrapper(raw: bytearray, file: smf.MidiFile) -> None:
    """Correct the sizes in an RMID container, which pads its chunks to an even length."""
    growth, start = len(raw) - len(file.raw), file.header
    if growth and raw[8:12] == b"RMID" and raw[start - 8 : start - 4] == b"data":
        size = min(int.from_bytes(raw[start - 4 : start], "little"), len(file.raw) - start)
        end = start + size + growth
        raw[end : end + size % 2] = bytes((size + growth) % 2)
        raw[start - 4 : start] = max(size + growth, 0).to_bytes(4, "little")
        raw[4:8] = (len(raw) - 8).to_bytes(4, "little")
