"""What each channel plays: its program, and whether General MIDI, GS or XG makes it drums."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.midi import smf

DRUM_CHANNEL = smf.DRUM_CHANNEL

_BANK_SELECT = 0
_GM2_DRUM_BANK, _XG_DRUM_BANKS = 120, (126, 127)
_GS_CHANNELS = (DRUM_CHANNEL, *range(9), *range(10, 16))  # in the order of GS's part numbers

Changes = dict[int, dict[int, int]]  # for each outlet (16 * port + channel), a value by tick, in time order


class Instruments:
    """The programs and drum modes of a file's channels over time."""

    def __init__(self, file: smf.MidiFile) -> None:
        setup = sorted(_setup_events(file), key=lambda event: event[0])
        # In GS the XG drum banks hold melodic MT-32 sounds.
        drum_banks = (_GM2_DRUM_BANK, *_XG_DRUM_BANKS) if any(_shows_xg(*e[2:]) for e in setup) else (_GM2_DRUM_BANK,)
        self._programs: Changes = defaultdict(dict)
        self._drum_banks: Changes = defaultdict(dict)
        self._drum_modes: Changes = defaultdict(dict)
        banks: dict[int, int] = {}
        for tick, port, status, data in setup:
            outlet = 16 * port + (status & 0x0F)
            if status & 0xF0 == smf.CONTROL:
                banks[outlet] = data[1]
            elif status & 0xF0 == smf.PROGRAM:
                self._programs[outlet][tick] = data[0] & 0x7F
                self._drum_banks[outlet][tick] = banks.get(outlet) in drum_banks
            elif mode := _part_mode(data):
                self._drum_modes[16 * port + mode[0]][tick] = mode[1]

    def program(self, outlet: int, tick: int) -> int:
        """The program in force at a tick, or else the first to come."""
        changes = self._programs[outlet]
        return int(_in_force(changes, np.array(tick), next(iter(changes.values()), 0)))

    def is_drum(self, outlet: int, ticks: np.ndarray) -> bool:
        """Whether the channel is a drum kit at any of the ticks. Channel 10 always counts as one."""
        modes = (self._drum_banks[outlet], self._drum_modes[outlet])
        return outlet % 16 == DRUM_CHANNEL or any(_in_force(changes, ticks, 0).any() for changes in modes)


def _in_force(changes: dict[int, int], ticks: np.ndarray, before: int) -> np.ndarray:
    return np.array([before, *changes.values()])[np.searchsorted([*changes], ticks, side="right")]


def _setup_events(file: smf.MidiFile) -> Iterator[tuple[int, int, int, bytes]]:
    """The (tick, port, status, data) of each bank select, program change and system exclusive message."""
    for track in file.tracks:
        for tick, status, data, _ in track.events:
            kind = status & 0xF0
            if kind == smf.PROGRAM or status == smf.SYSEX or (kind == smf.CONTROL and data[0] == _BANK_SELECT):
                yield tick, track.port, status, data


def _shows_xg(status: int, data: bytes) -> bool:
    """Whether this is an XG message, or asks for the XG drum bank on channel 10."""
    if status == smf.SYSEX:
        return data[:1] == b"\x43" and data[2:3] == b"\x4c"
    return status == smf.CONTROL | DRUM_CHANNEL and data[1] == _XG_DRUM_BANKS[1]


def _part_mode(sysex: bytes) -> tuple[int, bool] | None:
    """The channel of a GS "use for rhythm part" or an XG "part mode" message, and whether it becomes drums."""
    match list(sysex[:8]):
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, kit] if block >> 4 == 1:
            return _GS_CHANNELS[block & 0x0F], kit > 0
        case [0x43, _, 0x4C, 0x08, channel, 0x07, mode, *_] if channel < 16:
            return channel, mode > 0
    return None
