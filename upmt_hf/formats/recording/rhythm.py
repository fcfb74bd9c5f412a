"""The rhythm of a voice alone, whose beat is only as steady as the singer's."""

from dataclasses import dataclass

import numpy as np

# How strong each sixteenth of a bar is, by the beats in the bar.
_STRENGTHS = {4: (4, 0, 1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 2, 0, 1, 0), 3: (4, 0, 1, 0, 2, 0, 1, 0, 2, 0, 1, 0)}
_TEMPOS = np.geomspace(55, 200, 33)  # beats a minute
_USUAL_TEMPO = 100
_TEMPO_SPREAD = 0.35  # of the log tempo, among songs
_TEMPO_DRIFT = 0.035  # of the log tempo, from note to note
_GAPS = np.arange(1, 33)  # sixteenths from one note to the next
_UNEVENNESS = 0.07  # share of a gap by which it is usually off
_BLUR_SECONDS = 0.035  # the same for any gap, however short
_BREATH = 0.3  # share of a silence by which it is usually off: nobody counts rests
_LONGEST_SECONDS = 3.0  # a longer gap says nothing more about the beat
_WEAKNESS_COST = np.array([1.5, 0.5, 0.15, 0.05, 0.0])  # of a note on a sixteenth of each strength
_SYNCOPATION_COST = 0.7  # for each grade by which a note is held across a stronger sixteenth than its own
_WALTZ_COST = 0.05  # a note: with fewer places in the bar, three beats would win too easily


@dataclass(frozen=True)
class Beat:
    """Which seconds of a recording are which quarter notes.

    Attributes:
        seconds: Two or more increasing times.
        quarters: The quarter note at each.
        lines: The quarter notes of the bar lines, which are whole numbers.
        bar: The quarter notes in a usual bar.
    """

    seconds: np.ndarray
    quarters: np.ndarray
    lines: np.ndarray
    bar: int

    @property
    def pace(self) -> float:
        """The usual number of quarter notes a second."""
        return float(np.median(np.diff(self.quarters) / np.diff(self.seconds)))

    def quarters_at(self, seconds: np.ndarray) -> np.ndarray:
        """The quarter note at each time. The usual pace holds beyond the ends."""
        beyond = seconds - np.clip(seconds, self.seconds[0], self.seconds[-1])
        return np.interp(seconds, self.seconds, self.quarters) + beyond * self.pace


def free_beat(starts: np.ndarray, ends: np.ndarray) -> Beat:
    """The plainest rhythm, on sixteenths, that explains when notes start and end, in seconds."""
    readings = {bar: _reading(starts, ends, np.array(strengths)) for bar, strengths in _STRENGTHS.items()}
    bar = min(readings, key=lambda bar: readings[bar][0] + _WALTZ_COST * len(starts) * (bar == 3))
    quarters = readings[bar][1] / 4
    return Beat(starts, quarters, np.arange(0, quarters[-1] + bar, bar), bar)


def _reading(starts: np.ndarray, ends: np.ndarray, strengths: np.ndarray) -> tuple[float, np.ndarray]:
    """The cost of the best path through (place in the bar, tempo), and each note's sixteenth on it (Viterbi)."""
    places = np.arange(len(strengths))
    origins = (places[:, None] - _GAPS) % len(places)  # (place, gap)
    rhythm_costs = _rhythm_costs(strengths)[origins, _GAPS - 1]
    log_tempos = np.log(_TEMPOS)
    tempo_costs = 0.5 * ((log_tempos[:, None] - log_tempos) / _TEMPO_DRIFT) ** 2
    oddness = 0.5 * (np.log(_TEMPOS / _USUAL_TEMPO) / _TEMPO_SPREAD) ** 2
    log_lengths = np.log(_GAPS[:, None] * 15 / _TEMPOS)  # (gap, tempo)

    costs = _WEAKNESS_COST[strengths][:, None] + oddness
    choices = []
    for gap, silence in zip(np.diff(starts), starts[1:] - ends[:-1], strict=True):
        spread = np.hypot(_UNEVENNESS, np.hypot(_BLUR_SECONDS, _BREATH * silence) / gap)
        misfits = 0.5 * ((np.log(min(gap, _LONGEST_SECONDS)) - log_lengths) / spread) ** 2
        drifted = costs[:, None, :] + tempo_costs  # (place, tempo, earlier tempo)
        arrivals = drifted.min(axis=2)[origins] + rhythm_costs[:, :, None] + misfits  # (place, gap, tempo)
        choices.append((arrivals.argmin(axis=1), drifted.argmin(axis=2)))
        costs = arrivals.min(axis=1) + oddness / np.sqrt(len(starts))
    costs += _rhythm_costs(strengths)[:, [len(places) - 1]]  # the last note is a long one

    place, tempo = np.unravel_index(costs.argmin(), costs.shape)
    gaps = []
    for gap_of, tempo_of in reversed(choices):
        gaps.append(_GAPS[gap_of[place, tempo]])
        place = (place - gaps[-1]) % len(places)
        tempo = tempo_of[place, tempo]
    return costs.min(), np.cumsum([place, *reversed(gaps)])


def _rhythm_costs(strengths: np.ndarray) -> np.ndarray:
    """The price of each gap after a note at each place in the bar: (place, gap)."""
    ahead = strengths[(np.arange(len(strengths))[:, None] + _GAPS) % len(strengths)]
    crossed = np.maximum.accumulate(np.pad(ahead[:, :-1], ((0, 0), (1, 0))), axis=1)
    return _WEAKNESS_COST[ahead] + _SYNCOPATION_COST * np.maximum(crossed - strengths[:, None], 0)
