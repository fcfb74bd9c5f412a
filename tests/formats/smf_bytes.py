"""MIDI files spelled out byte by byte, for what mido will not write, and read back with mido."""

import io
import struct
from itertools import accumulate

import mido

END = "00 ff2f00"


def chunk(name, body):
    return name + struct.pack(">I", len(body)) + body


def file_of(*tracks, division=96):
    """A type 1 file of tracks given in hex."""
    header = chunk(b"MThd", struct.pack(">HHh", 1, len(tracks), division))
    return header + b"".join(chunk(b"MTrk", bytes.fromhex(track)) for track in tracks)


def rmid(raw, after=b""):
    body = b"RMIDdata" + struct.pack("<I", len(raw)) + raw + bytes(len(raw) % 2) + after
    return b"RIFF" + struct.pack("<I", len(body)) + body


def load(raw):
    return mido.MidiFile(file=io.BytesIO(raw))


def heard(raw):
    """Each track's (tick, message bytes), according to mido."""
    return [
        list(zip(accumulate(message.time for message in track), (bytes(m.bytes()) for m in track), strict=True))
        for track in load(raw).tracks
    ]
