"""What each channel is set to over time: its program, drum mode, controllers and pitch bend.

An outlet is a channel counted on through the ports: 16 * port + channel.
"""

from collections import defaultdict
from functools import cached_property
from itertools import compress

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.settings import SETUP_CONTROLLERS, Settings, shows_xg
from upmt_hf.theory.timeline import Timeline

WHEEL_CENTRE = 8192
ROUTED = np.dtype(smf.MESSAGE.descr + [("track", np.int64), ("outlet", np.int64)])  # noqa: RUF005

CONTROLLER_DEFAULTS = {smf.VOLUME: 100, smf.PAN: 64, smf.EXPRESSION: 127}
_PEDALS = range(smf.PEDAL, smf.PEDAL + 4)
_RESETTABLE = (smf.MODULATION, smf.EXPRESSION, *_PEDALS)  # what Reset All Controllers covers
_STATUSES = 256
_MOMENTS = (np.arange(9)[:, None] + 0.5) / 9  # at which a note's bend is sampled, as shares of its length


class Channels:
    """The channels of a file.

    Attributes:
        messages: The channel messages of all tracks as a `ROUTED` array, in the order in which a player sends them.
    """

    def __init__(self, file: smf.MidiFile) -> None:
        ports = _ports(file)
        table = np.concatenate(
            [track.messages.view(np.int64).reshape(-1, len(smf.MESSAGE.descr)) for track in file.tracks]
        )
        sent = table.ravel().view(smf.MESSAGE)
        tracks = np.repeat(np.arange(len(file.tracks)), [len(track.messages) for track in file.tracks])
        table = np.column_stack([table, tracks, smf.CHANNELS * ports.at(sent["offset"]) + sent["channel"]])
        self.messages = table[np.argsort(sent["tick"], kind="stable")].ravel().view(ROUTED)

        controls = self._of_kind(smf.CONTROL)
        setup = np.append(self._of_kind(smf.PROGRAM), controls[np.isin(controls["first"], SETUP_CONTROLLERS)])
        events = [
            (tick, offset, outlet, kind, bytes([first & 0x7F, second & 0x7F]))
            for tick, kind, _, first, second, offset, _, outlet in setup.tolist()
        ]
        for event in (event for track in file.tracks for event in track.system if event.status == smf.SYSEX):
            events.append(
                (event.tick, event.end - 1, smf.CHANNELS * int(ports.at(event.end - 1)), smf.SYSEX, event.data)
            )
        self._settings = Settings(is_xg=any(shows_xg(*event[2:]) for event in events))
        for event_in_order in sorted(events):
            self._settings.receive(*event_in_order)

    def setting(self, outlet: int, name: str) -> Timeline:
        """One attribute of `settings.Setting`, by tick."""
        ticks, states = zip(*self._settings.history(outlet), strict=True)
        return Timeline.of(ticks, [getattr(state, name) for state in states])

    def program(self, outlet: int) -> Timeline:
        """The General MIDI program by tick."""
        programs = self.setting(outlet, "program")
        return Timeline.of(programs.starts, np.maximum(programs.values, 0))

    def control(self, outlet: int, controller: int) -> Timeline:
        """A controller's value by tick, starting from its default at tick -1."""
        controls = self._by_outlet(smf.CONTROL, outlet)
        changes = controls[controls["first"] == controller]
        default = CONTROLLER_DEFAULTS.get(controller, 0)
        return self._with_resets(outlet, changes, changes["second"] & 0x7F, default, controller in _RESETTABLE)

    def wheel(self, outlet: int) -> Timeline:
        """The pitch wheel by tick, 0 being its centre."""
        turns = self.turns(outlet)
        positions = (turns["second"] & 0x7F) << 7 | turns["first"] & 0x7F
        return self._with_resets(outlet, turns, positions - WHEEL_CENTRE, 0, resettable=True)

    def turns(self, outlet: int) -> np.ndarray:
        """The messages that move an outlet's pitch wheel."""
        return self._by_outlet(smf.BEND, outlet)

    def bend(self, outlet: int, wheel: Timeline | None = None) -> Timeline:
        """How many cents above its key a note sounds, by tick: tunings, the wheel and an MPE zone's master wheel.

        Args:
            outlet: The channel.
            wheel: In place of the channel's own.
        """
        tuning, master = self.setting(outlet, "tuning"), self.setting(outlet, "master")
        wheels = {outlet: wheel or self.wheel(outlet)}
        wheels |= {other: self.wheel(other) for other in set(master.values.tolist()) - {-1}}
        ranges = {channel: self.setting(channel, "bend_range") for channel in wheels}
        causes = (tuning, master, *wheels.values(), *ranges.values())
        ticks = np.unique(np.concatenate([cause.starts for cause in causes]))
        cents = tuning.at(ticks).astype(float)
        for channel, turned in wheels.items():
            heard = (channel == outlet) | (master.at(ticks) == channel)
            cents += heard * turned.at(ticks) * ranges[channel].at(ticks) / WHEEL_CENTRE
        return Timeline.of(ticks, np.rint(cents))

    def is_bent(self, outlet: int) -> bool:
        """Whether anything may move this outlet's notes off their keys."""
        history = self._settings.history(outlet)
        return bool(len(self.turns(outlet))) or any(state.tuning or state.master >= 0 for _, state in history)

    def _with_resets(
        self, outlet: int, changes: np.ndarray, values: np.ndarray, default: int, resettable: bool
    ) -> Timeline:
        rows = [(-1, -1), *self._settings.resets[outlet // smf.CHANNELS]]
        if resettable:
            controls = self._by_outlet(smf.CONTROL, outlet)
            rows += controls[controls["first"] == smf.RESET_CONTROLLERS][["tick", "offset"]].tolist()
        ticks, offsets = np.hstack([np.array(rows).T, [changes["tick"], changes["offset"]]])
        order = np.lexsort((offsets, ticks))
        return Timeline.of(ticks[order], np.append(np.full(len(rows), default), values)[order])

    def _of_kind(self, kind: int) -> np.ndarray:
        return self.messages[self.messages["kind"] == kind]

    def _by_outlet(self, kind: int, outlet: int) -> np.ndarray:
        keys, messages = self._sorted
        key = _STATUSES * outlet + kind
        return messages[slice(*np.searchsorted(keys, [key, key + 1]))]

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        messages = self.messages[self.messages["kind"] >= smf.CONTROL]
        keys = _STATUSES * messages["outlet"] + messages["kind"]
        order = np.argsort(keys, kind="stable")
        return keys[order], messages[order]


def semitones_bent(bend: Timeline, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The whole semitones by which each of an outlet's notes is bent for most of its length.

    What all the notes share is a detuning. It is taken off before rounding, so that they all round the same way.
    """
    semitones = np.median(bend.at(starts + (_MOMENTS * (ends - starts)).astype(int)), axis=0) / 100
    detuning = np.angle(np.exp(2j * np.pi * semitones).sum()) / (2 * np.pi)
    return np.rint(semitones - detuning).astype(int)


def _ports(file: smf.MidiFile) -> Timeline:
    """The port at each offset of the file. A track names it by number or, failing that, by its device's name."""

    def payloads(kind: int) -> list[list[tuple[int, bytes]]]:
        return [[(event.end, event.payload) for event in track.metas if event.data[0] == kind] for track in file.tracks]

    numbered = [[(offset, data[0]) for offset, data in changes if data] for changes in payloads(smf.PORT)]
    if not any(port for changes in numbered for _, port in changes):
        named = payloads(smf.DEVICE)
        # Notes that name no device play on one of their own. Without such notes, the first device is the default.
        plays = [smf.NOTE_ON in track.messages["kind"] for track in file.tracks]
        unnamed = not all(compress(named, plays))
        devices: dict[bytes, int] = defaultdict(lambda: min(len(devices) + unnamed, smf.PORTS - 1))
        numbered = [[(offset, devices[name.strip()]) for offset, name in changes] for changes in named]
    rows = []
    for track, changes in zip(file.tracks, numbered, strict=True):
        rows += [(track.start, changes[0][1] if changes else 0), *changes]
    return Timeline.of(*zip(*rows, strict=True))
