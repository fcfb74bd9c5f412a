"""Changes to a MIDI file's bytes and events, applied so that the rest of it stays as it was."""

from collections import defaultdict

import numpy as np

from upmt_hf.formats.midi import smf


class Splice:
    """A file and the changes to make in it."""

    def __init__(self, file: smf.MidiFile) -> None:
        self.file = file
        self._raw = np.frombuffer(file.raw, np.uint8).copy()
        self._replaced: dict[int, smf.Messages] = {}
        self._added: dict[int, smf.Messages] = defaultdict(list)

    def patch(self, offsets: np.ndarray | int, values: np.ndarray | int) -> None:
        """Overwrite single bytes."""
        self._raw[offsets] = values

    def replace(self, end: int, messages: smf.Messages) -> None:
        """Put other events, or none, in place of the one that ends at an offset."""
        self._replaced[end] = messages

    def add(self, track: int, messages: smf.Messages) -> None:
        """Put events into a track."""
        if messages:
            self._added[track] += messages

    def result(self) -> bytes:
        """The changed file. Only the tracks that lose or gain events are encoded again."""
        raw = bytearray(self._raw.tobytes())
        touched = self._added.keys() | self.file.track_at(np.array(list(self._replaced)) - 1).tolist()
        for number in sorted(touched, reverse=True):  # from the back, so that offsets stay true
            track = self.file.tracks[number]
            raw[track.start - 8 : track.end] = self._encoded(raw, track, self._added[number])
        _resize_wrapper(raw, self.file)
        return bytes(raw)

    def _encoded(self, raw: bytearray, track: smf.Track, added: smf.Messages) -> bytes:
        """A track's chunk. On each tick new releases and bends come first, and new presses last."""
        messages = [message for message in added if message[1][0] & 0xF0 in (smf.NOTE_OFF, smf.BEND)]
        at = track.start
        for event in track.events:
            if event.end in self._replaced:
                messages += self._replaced[event.end]
            elif event.status < smf.SYSEX:  # with its status, since the event that it leaned on may be gone
                messages.append((event.tick, bytes([event.status]) + raw[event.end - len(event.data) : event.end]))
            elif not event.ends_track:
                messages.append((event.tick, bytes(raw[smf.read_quantity(raw, at)[1] : event.end])))
            at = event.end
        messages += [message for message in added if message[1][0] == smf.META]
        messages += [message for message in added if message[1][0] & 0xF0 == smf.NOTE_ON]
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
