"""One note of an instrument, as a sum of decaying sinusoids: the modes of its strings, bar or air column."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.render.sound.performance import RATE

_MOST_PARTIALS = 48
_HIGHEST = 0.42 * RATE  # hertz; above it, vibrato would fold a partial back
_FAINTEST = 1e-3  # of the strongest partial's amplitude
_STRIDE = 250  # samples, which divide a second
_LOUDNESS_SPAN = RATE // 2  # samples over which all instruments are equally loud
_MIDDLE_C = 261.63  # hertz
# Powers of a note's frequency over middle C's: higher notes have fewer partials, reach higher and die sooner.
_THINNING, _BRIGHTENING, _HASTENING = 0.15, 0.3, 0.6
_ROLL_OFF = 2.5  # the power of the frequency by which partials fall above the brightness
_FORCE_OCTAVES = 1.5  # by which the softest playing lowers the brightness
_AFTERSOUND_DECAY = 0.18  # of the prompt sound's
_BLOOM = 0.6  # of a blown or bowed partial far above the brightness, the share that comes in late
_VIBRATO_HERTZ, _VIBRATO_DELAY = (4.9, 5.7), 0.45  # between which each note's rate lies; seconds to its full depth
_TREMOLO = 0.012  # the share by which the level swings for each cent of vibrato
_KNOCK_HERTZ, _KNOCK_DECAY, _KNOCK_MODES = (90, 1400), 45, 10  # of a body; nepers a second
_BREATH_HERTZ = (900, 4500)


@dataclass(frozen=True)
class Timbre:
    """How an instrument sounds.

    Attributes:
        slope: At middle C, partial n starts with the amplitude n ** -slope.
        brightness: The hertz above which partials fall away, at middle C and full force.
        attack: Seconds in which the note comes in.
        release: Seconds in which it fades once it is let go.
        ratios: The partials' frequencies over the first one's, if they are not its harmonics.
        evens: Scales the even partials, which a clarinet lacks.
        struck_at: The share of a string's length at which it is struck. Partials with a node there are missing.
        stiffness: A string's inharmonicity coefficient at middle C.
        body: The (hertz, decibels) of each resonance, each about an octave wide.
        decay: Nepers a second at middle C; 0 for a note that is bowed or blown.
        damping: Further nepers a second for a partial at 1 kHz, growing with the frequency squared.
        aftersound: The share of a struck note that rings on, slowly and beating against the rest.
        players: How many sound each partial.
        detuning: Cents by which players, or the aftersound, are typically out of tune.
        vibrato: Its depth in cents.
        knock: The level of a hammer's or finger's thud.
        breath: The level of a player's air.
    """

    slope: float
    brightness: float
    attack: float
    release: float
    ratios: tuple[float, ...] = ()
    evens: float = 1
    struck_at: float = 0
    stiffness: float = 0
    body: tuple[tuple[float, float], ...] = ()
    decay: float = 0
    damping: float = 0
    aftersound: float = 0
    players: int = 1
    detuning: float = 0
    vibrato: float = 0
    knock: float = 0
    breath: float = 0


def tone(timbre: Timbre, pitch: int, force: float, seconds: int) -> np.ndarray:
    """A held note, played with a force from 0 to 1 that sets its colour but not its loudness. float32."""
    random = np.random.default_rng([abs(pitch), round(100 * timbre.brightness)])
    fundamental, length = 440 * 2 ** ((pitch - 69) / 12), seconds * RATE
    if fundamental > _HIGHEST:
        return np.zeros(length, np.float32)
    wave = _rung(*_modes(timbre, fundamental, force, random), length + _STRIDE)
    if timbre.vibrato:
        time = np.arange(length, dtype=np.float32) / RATE
        swing = np.sin(2 * np.pi * random.uniform(*_VIBRATO_HERTZ) * time) * np.minimum(time / _VIBRATO_DELAY, 1)
        wave = resampled(wave, 1 + (2 ** (timbre.vibrato / 1200) - 1) * swing) * (1 + _TREMOLO * timbre.vibrato * swing)
    wave = wave[:length] / np.sqrt(np.square(wave[:_LOUDNESS_SPAN]).mean())
    if timbre.breath:
        wave += timbre.breath * np.resize(np.roll(_BREATH, random.integers(len(_BREATH))), length)
    onset = int(timbre.attack * RATE)
    wave[:onset] *= np.sin(np.linspace(0, np.pi / 2, onset, dtype=np.float32)) ** 2
    return wave


def resampled(wave: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """A wave played back at a changing speed, with a sample for each of `speeds`."""
    places = np.minimum(np.cumsum(speeds, dtype=float), len(wave) - 2)
    before = places.astype(int)
    return wave[before] + (places - before).astype(np.float32) * (wave[before + 1] - wave[before])


def band_noise(low: float, high: float, length: int) -> np.ndarray:
    """Noise of unit power that fades out below and above two frequencies in hertz. float32."""
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    band = np.minimum(hertz / low, 1) ** 3 / (1 + (hertz / high) ** 4)
    noise = np.fft.irfft(np.fft.rfft(np.random.default_rng(length).standard_normal(length)) * band, length)
    return (noise / noise.std()).astype(np.float32)


_BREATH = band_noise(*_BREATH_HERTZ, RATE)


def _partials(timbre: Timbre, fundamental: float, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """The hertz and the amplitude of each audible partial."""
    numbers = np.arange(1, (len(timbre.ratios) or _MOST_PARTIALS) + 1)
    register = fundamental / _MIDDLE_C
    stiffness = timbre.stiffness * register
    hertz = fundamental * np.array(timbre.ratios or numbers) * np.sqrt(1 + stiffness * (numbers**2 - 1))
    levels = numbers ** -(timbre.slope * register**_THINNING) * np.where(numbers % 2, 1, timbre.evens)
    levels /= np.hypot(1, (hertz / cutoff) ** _ROLL_OFF)
    if timbre.struck_at:
        levels *= np.abs(np.sin(np.pi * numbers * timbre.struck_at))
    for centre, decibels in timbre.body:
        levels *= 10 ** (decibels / 20 * np.exp(-2 * np.log2(hertz / centre) ** 2))
    audible = (hertz < _HIGHEST) & (levels > _FAINTEST * levels[0])
    return hertz[audible], levels[audible]


def _modes(
    timbre: Timbre, fundamental: float, force: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Complex amplitudes a and exponents s, for which the note at t seconds is the real part of sum(a * e^(s t))."""
    register = fundamental / _MIDDLE_C
    cutoff = timbre.brightness * register**_BRIGHTENING * 2 ** (_FORCE_OCTAVES * (force - 1))
    hertz, levels = _partials(timbre, fundamental, cutoff)
    decays = timbre.decay * register**_HASTENING + timbre.damping * (hertz / 1000) ** 2

    def phased(amplitudes: np.ndarray) -> np.ndarray:
        return amplitudes * np.exp(2j * np.pi * random.random(len(amplitudes)))

    def turns(cents: np.ndarray | float) -> np.ndarray:
        return 2j * np.pi * hertz * 2 ** (cents / 1200)

    first = phased(levels)
    modes = [(first * (1 - timbre.aftersound), turns(0) - decays)]
    if timbre.aftersound:
        mistuning = random.normal(0, timbre.detuning, len(hertz))
        modes.append((first * timbre.aftersound, turns(mistuning) - _AFTERSOUND_DECAY * decays))
    for player in range(1, timbre.players):  # softer than the first, or together they could cancel a partial
        mistuning = (-1) ** player * timbre.detuning * random.uniform(0.5, 1.5, len(hertz))
        modes.append((phased(levels) / timbre.players, turns(mistuning) - decays))
    if not timbre.decay:
        modes.append((-first * _BLOOM * hertz / (hertz + cutoff), turns(0) - 0.5 / timbre.attack))
    if timbre.knock:
        thuds = np.geomspace(*_KNOCK_HERTZ, _KNOCK_MODES) * random.uniform(0.9, 1.1, _KNOCK_MODES)
        modes.append((phased(np.full(_KNOCK_MODES, timbre.knock * levels.max())), 2j * np.pi * thuds - _KNOCK_DECAY))
    amplitudes, exponents = np.hstack(modes)
    return amplitudes, exponents


def _rung(amplitudes: np.ndarray, exponents: np.ndarray, length: int) -> np.ndarray:
    """The sum of the modes.

    As e^(s (T + t)) = e^(s T) e^(s t), it is one matrix product: the modes' states at the start of each stride,
    (strides, modes), times their course within a stride, (modes, samples). No sine is taken for each sample.
    """
    states = amplitudes * _powers(np.exp(exponents * _STRIDE / RATE), length // _STRIDE)
    states[np.abs(states) < 1e-9] = 0  # denormal numbers are slow
    course = _powers(np.exp(exponents / RATE), _STRIDE).conj()
    # Viewed as pairs of floats, the product with a conjugate is the real part of the complex one.
    return (states.astype(np.complex64).view(np.float32) @ course.astype(np.complex64).view(np.float32).T).ravel()


def _powers(bases: np.ndarray, count: int) -> np.ndarray:
    """Rows of the bases to the powers 0 to count - 1."""
    return np.ascontiguousarray(np.vander(bases, count, increasing=True).T)
