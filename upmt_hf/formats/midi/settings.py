"""How a synthesizer sets its channels up, by General MIDI 1 and 2, MPE, Roland's GS and Yamaha's XG."""

from collections import defaultdict
from typing import Any, NamedTuple

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf

MAX_CHANGES = 200_000  # a message to a whole port counts for each of its channels

_DATA, _FINE_DATA, _NRPN_LOW, _NRPN_HIGH, _RPN_LOW, _RPN_HIGH = 6, 38, 98, 99, 100, 101
SETUP_CONTROLLERS = (smf.BANK, _DATA, _FINE_DATA, _NRPN_LOW, _NRPN_HIGH, _RPN_LOW, _RPN_HIGH, smf.RESET_CONTROLLERS)

_BEND_RANGE, _FINE_TUNING, _COARSE_TUNING, _MPE_ZONE, _NO_PARAMETER = (0, 0), (0, 1), (0, 2), (0, 6), (127, 127)
GM2_DRUM_BANK, _GM2_MELODIC_BANK, _XG_DRUM_BANKS = 120, 121, (126, 127)
_GS_CHANNELS = (smf.DRUM_CHANNEL, *range(9), *range(10, 16))  # in the order of GS's part numbers
_LAST_CHANNEL = smf.CHANNELS - 1
_CENTRE, _FINE_CENTRE = 64, 8192  # of a 7-bit and of a 14-bit value
_LONGEST_EXCLUSIVE = 9  # bytes that matter
_USUAL_RANGE, _MPE_RANGE = 200, 4800  # cents


class Setting(NamedTuple):
    """How one channel is set up. Tunings and ranges are in cents."""

    kit_mode: bool  # whether the part is a rhythm part
    kit_bank: bool | None = None  # what the bank of the last program change says to that, if anything
    program: int = -1  # none yet
    bank: int = 0
    parameter: tuple[int, int] = _NO_PARAMETER  # the registered parameter that data entry sets
    bend_range: int = _USUAL_RANGE
    fine_tuning: int = _FINE_CENTRE  # as sent
    coarse_tuning: int = 0
    key_shift: int = 0
    master_fine: int = 0
    master_coarse: int = 0
    master: int = -1  # the outlet that governs the MPE zone of which this is a member

    @property
    def is_drum(self) -> bool:
        """Whether keys choose drums."""
        return self.kit_mode if self.kit_bank is None else self.kit_bank

    @property
    def tuning(self) -> int:
        """All tunings together."""
        own = _fine_cents(self.fine_tuning) + self.coarse_tuning + self.key_shift
        return own + self.master_fine + self.master_coarse


class Settings:
    """The settings of every outlet over time, as messages arrive.

    Attributes:
        resets: For each port, the (tick, file offset) of each GM, GS or XG reset.
    """

    def __init__(self, *, is_xg: bool) -> None:
        self.resets: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._is_kit_bank = {GM2_DRUM_BANK: True, _GM2_MELODIC_BANK: False}
        if is_xg:  # in GS these banks are MT-32 sounds
            self._is_kit_bank |= dict.fromkeys(_XG_DRUM_BANKS, True)
        self._histories: dict[int, list[tuple[int, Setting]]] = {}
        self._tick, self._changes = -1, 0

    def history(self, outlet: int) -> list[tuple[int, Setting]]:
        """The (tick, setting) of each change, from tick -1."""
        if outlet not in self._histories:
            self._histories[outlet] = [(-1, Setting(kit_mode=outlet % smf.CHANNELS == smf.DRUM_CHANNEL))]
        return self._histories[outlet]

    def receive(self, tick: int, offset: int, outlet: int, kind: int, data: bytes) -> None:
        """Take the next program change, setup controller or system exclusive, which goes to a port's first outlet."""
        self._tick = tick
        if kind == smf.SYSEX:
            self._exclusive(range(outlet, outlet + smf.CHANNELS), offset, list(data[:_LONGEST_EXCLUSIVE]))
        elif kind == smf.PROGRAM:
            bank = self._now(outlet).bank
            self._set(outlet, program=data[0], kit_bank=self._is_kit_bank.get(bank))
        else:
            self._control(outlet, *data)

    def _control(self, outlet: int, controller: int, value: int) -> None:
        high, low = self._now(outlet).parameter
        if controller == smf.BANK:
            self._set(outlet, bank=value)
        elif controller in (_RPN_HIGH, _RPN_LOW):
            self._set(outlet, parameter=(value, low) if controller == _RPN_HIGH else (high, value))
        elif controller in (_DATA, _FINE_DATA):
            self._enter(outlet, value, is_fine=controller == _FINE_DATA)
        else:
            self._set(outlet, parameter=_NO_PARAMETER)

    def _enter(self, outlet: int, value: int, *, is_fine: bool) -> None:
        """Data entry for the chosen registered parameter."""
        now = self._now(outlet)
        if now.parameter == _BEND_RANGE:
            cents = now.bend_range // 100 * 100 + min(value, 99) if is_fine else 100 * value
            self._set(*(self._zone(now.master) if now.master >= 0 else [outlet]), bend_range=cents)
        elif now.parameter == _FINE_TUNING:
            self._set(outlet, fine_tuning=now.fine_tuning & ~0x7F | value if is_fine else value << 7)
        elif now.parameter == _COARSE_TUNING and not is_fine:
            self._set(outlet, coarse_tuning=_coarse_cents(value))
        elif now.parameter == _MPE_ZONE and not is_fine and outlet % smf.CHANNELS in (0, _LAST_CHANNEL):
            inwards = -1 if outlet % smf.CHANNELS else 1
            self._set(*self._zone(outlet), master=-1, bend_range=_USUAL_RANGE)
            self._set(outlet, master=-1, bend_range=_USUAL_RANGE)
            members = (outlet + inwards * step for step in range(1, min(value, _LAST_CHANNEL) + 1))
            self._set(*members, master=outlet, bend_range=_MPE_RANGE)

    def _exclusive(self, port: range, offset: int, data: list[int]) -> None:
        match data:
            case (
                [0x7E, _, 0x09, 0x01 | 0x03, *_]  # GM or GM2 on
                | [0x41, _, 0x42, 0x12, 0x40 | 0x00, 0x00, 0x7F, *_]  # GS reset or system mode
                | [0x43, _, 0x4C, 0x00, 0x00, 0x7E | 0x7F, *_]  # XG on or all parameters reset
            ):
                self.resets[port.start // smf.CHANNELS].append((self._tick, offset))
                for outlet in port:
                    self._change(outlet, self.history(outlet)[0][1])
            case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, kit, *_] if block >> 4 == 1:  # GS use for rhythm part
                self._set(port[_GS_CHANNELS[block & 0x0F]], kit_mode=kit > 0, kit_bank=None)
            case [0x43, _, 0x4C, 0x08, channel, 0x07, mode, *_] if channel < smf.CHANNELS:  # XG part mode
                self._set(port[channel], kit_mode=mode > 0, kit_bank=None)
            case [0x41, _, 0x42, 0x12, 0x40, block, 0x16, shift, *_] if block >> 4 == 1:  # GS pitch key shift
                self._set(port[_GS_CHANNELS[block & 0x0F]], key_shift=_coarse_cents(shift))
            case [0x43, _, 0x4C, 0x08, channel, 0x08, shift, *_] if channel < smf.CHANNELS:  # XG note shift
                self._set(port[channel], key_shift=_coarse_cents(shift))
            case [0x7F, _, 0x04, 0x03, low, high, *_]:  # master fine tuning
                self._set(*port, master_fine=_fine_cents(high << 7 | low))
            case (
                [0x7F, _, 0x04, 0x04, _, shift, *_]  # master coarse tuning
                | [0x41, _, 0x42, 0x12, 0x40, 0x00, 0x05, shift, *_]  # GS master key shift
                | [0x43, _, 0x4C, 0x00, 0x00, 0x06, shift, *_]  # XG transpose
            ):
                self._set(*port, master_coarse=_coarse_cents(shift))

    def _zone(self, master: int) -> list[int]:
        first = master // smf.CHANNELS * smf.CHANNELS
        return [outlet for outlet in range(first, first + smf.CHANNELS) if self._now(outlet).master == master]

    def _now(self, outlet: int) -> Setting:
        return self.history(outlet)[-1][1]

    def _set(self, *outlets: int, **changes: Any) -> None:
        for outlet in outlets:
            self._change(outlet, self._now(outlet)._replace(**changes))

    def _change(self, outlet: int, setting: Setting) -> None:
        self._changes += 1
        if self._changes > MAX_CHANGES:
            raise SongError(f"the file has more than the limit of {MAX_CHANGES:,} changes of program, bank or tuning")
        if setting != self._now(outlet):
            self.history(outlet).append((self._tick, setting))


def shows_xg(outlet: int, kind: int, data: bytes) -> bool:
    """Whether this is an XG message, or asks for the XG drum bank on channel 10."""
    if kind == smf.SYSEX:
        return data[:1] == b"\x43" and data[2:3] == b"\x4c"
    return (
        kind == smf.CONTROL
        and outlet % smf.CHANNELS == smf.DRUM_CHANNEL
        and data == bytes([smf.BANK, _XG_DRUM_BANKS[1]])
    )


def _fine_cents(value: int) -> int:
    return round(100 * (value - _FINE_CENTRE) / _FINE_CENTRE)


def _coarse_cents(value: int) -> int:
    return 100 * (value - _CENTRE)
