import io
import subprocess
import sys

import numpy as np
import pytest

from tests import sounds
from upmt_hf.errors import SongError
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.recording.hearing import PITCHES
from upmt_hf.formats.recording.mix.band import on_grid
from upmt_hf.formats.recording.mix.notes import Evidence, find_notes
from upmt_hf.formats.recording.mix.repeats import with_repeats
from upmt_hf.formats.recording.rhythm import Beat, free_beat
from upmt_hf.formats.recording.tuning import meant
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.metre import STEPS

# Ode to Joy
TUNE = np.array([64, 64, 65, 67, 67, 65, 64, 62, 60, 60, 62, 64, 64, 62, 62])
LENGTHS = np.array([1] * 12 + [1.5, 0.5, 2])
QUARTERS = np.cumsum(LENGTHS) - LENGTHS
CHORDS = {"C": (36, 48, 52, 55), "G": (43, 47, 50, 55), "Am": (45, 48, 52, 57), "F": (41, 48, 53, 57)}


def melody(analysis):
    notes = analysis.song.notes[analysis.melody.notes]
    return analysis.song.seconds(notes["start"]), notes["pitch"]


@pytest.mark.parametrize(("shift", "overtones"), [(-14, (1, 0.8, 0.5, 0.3, 0.2)), (1, (1, 0.3, 0.1)), (22, (1,))])
def test_one_line_out_of_tune_is_heard_at_its_own_seconds(shift, overtones):
    rng = np.random.default_rng(1)
    sung = sounds.performed(QUARTERS, LENGTHS, TUNE + shift, rng, miss=0.12)
    heard = analyse(sounds.encoded(sounds.hummed(sung, rng, overtones), "ogg", "libopus"))
    seconds, pitches = melody(heard)
    assert heard.song.origin == "recording" and len(heard.song.parts) == 1
    assert np.diff(pitches).tolist() == np.diff(TUNE).tolist() and abs(pitches[0] - sung[0, 2]) < 1
    assert np.abs(seconds - sung[:, 0]).max() < 0.08
    gaps = np.diff(heard.lead.onsets)
    assert (gaps / gaps[0]).tolist() == LENGTHS[:-1].tolist()


def test_a_line_of_six_notes_is_a_tune():
    rng = np.random.default_rng(0)
    sung = sounds.performed(QUARTERS[2:8], LENGTHS[2:8], TUNE[2:8], rng, miss=0.1)
    assert np.diff(analyse(sounds.encoded(sounds.hummed(sung, rng))).lead.pitches).tolist() == [2, 0, -2, -1, -2]


def test_a_mix_gives_the_voice_the_bars_and_the_chords():
    rng, beat, lead_in = np.random.default_rng(0), 0.55, 0.3
    symbols = ["Am", "F", "C", "G"] + ["C", "G", "C", "G"] * 2
    beats = lead_in + beat * np.arange(4 * len(symbols))
    starts = beats[16] + beat * np.append(QUARTERS, QUARTERS + 16)
    sung = np.column_stack([starts, starts + beat * np.tile(LENGTHS, 2) - 0.08, np.tile(TUNE, 2)])
    voice = sounds.hummed(sung, rng, (1, 0.9, 0.7, 0.5, 0.3, 0.2, 0.2, 0.1))
    strums = [(at, at + beat, pitch) for i, at in enumerate(beats) for pitch in CHORDS[symbols[i // 4]]]
    seconds = len(voice) / sounds.RATE
    mix = 0.5 * voice + sounds.plucked(strums, seconds) + sounds.drummed(beats, seconds, rng)

    heard = analyse(sounds.encoded(mix, "mp3", "libmp3lame"))
    times, pitches = melody(heard)
    assert pitches.tolist() == sung[:, 2].tolist() and np.abs(times - starts).max() < 0.06
    assert (heard.lead.onsets - heard.lead.onsets[0]).tolist() == np.rint((starts - starts[0]) / beat * STEPS).tolist()
    assert heard.lead.onsets[0] in heard.lead.bars.starts
    assert " ".join(symbols) in " ".join(symbol for _, symbol in heard.song.chord_symbols)


def chatter(rng):
    """Syllables whose pitch never settles, as in speech."""
    pieces = []
    for length in rng.integers(1800, 3600, 40):
        pitch = rng.normal(50, 2) + rng.choice([-1, -1, 1]) * rng.uniform(2, 5) * np.linspace(0, 1, length)
        hertz = 440 * 2 ** ((pitch - 69) / 12)
        formants = rng.uniform([300, 1000, 2400], [800, 2000, 2900])
        weights = [(1 / (1 + ((n * hertz[:, None] - formants) / 120) ** 2)).sum(axis=1) / n for n in range(1, 25)]
        phase = 2 * np.pi * np.cumsum(hertz) / sounds.RATE
        vowel = sum(weight * np.sin(n * phase) for n, weight in enumerate(weights, 1)) * np.hanning(length) ** 0.5
        pieces += [0.3 * vowel, rng.normal(0, rng.choice([0.001, 0.02]), rng.integers(300, 1200))]
    return np.concatenate(pieces)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.zeros(3 * sounds.RATE),
        lambda rng: rng.normal(0, 0.1, 100),
        lambda rng: rng.normal(0, 0.1, 6 * sounds.RATE),
        lambda rng: sounds.drummed(np.arange(0, 8, 0.4), 8, rng),
        lambda rng: sounds.hummed(np.array([[0.2, 5, 57]]), rng),
        chatter,
    ],
    ids=["silence", "a click", "noise", "drums", "one note", "speech"],
)
def test_no_tune_is_made_up(make):
    with pytest.raises(SongError, match="no tune was heard"):
        read_song(sounds.encoded(make(np.random.default_rng(0))))


def test_a_pipe_is_read_with_progress_and_without_torch():
    rng = np.random.default_rng(0)
    file = sounds.encoded(sounds.hummed(sounds.performed(QUARTERS, LENGTHS, TUNE, rng), rng))
    program = (
        "import sys; from upmt_hf.formats.reading import read_song; assert 'av' not in sys.modules; shares = [];"
        "song = read_song(sys.stdin.buffer, shares.append); print(len(song.notes), shares, 'torch' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program], input=file, capture_output=True, check=True).stdout
    assert printed.decode().strip() == f"{len(read_song(io.BytesIO(file)).notes)} [0.0, 1.0] False"


@pytest.mark.parametrize("seed", range(5))
def test_a_singer_who_sinks_by_a_whole_tone_keeps_the_tune(seed):
    rng, tune = np.random.default_rng(seed), np.tile(TUNE, 4)
    sung = tune + rng.uniform(0, 12) - np.linspace(0, 2, len(tune)) + rng.normal(0, 0.12, len(tune))
    assert np.diff(meant(sung, drift=0.08)).tolist() == np.diff(tune).tolist()


@pytest.mark.parametrize(
    ("lengths", "bar", "first"),
    [([1, 1.5, 0.5, 1, 1, 1.5, 0.5, 2, 1, 1, 1, 1, 3] * 2, 4, 3), ([1, 2, 1, 1.5, 0.5, 1, 2, 1, 2] * 3, 3, 2)],
)
def test_a_rhythm_is_found_though_the_singer_slows_down(lengths, bar, first):
    seconds = np.array(lengths) * np.linspace(0.5, 0.65, len(lengths))
    beat = free_beat(np.cumsum(seconds) - seconds, np.cumsum(seconds))
    assert (beat.bar, beat.quarters[0], np.diff(beat.quarters).tolist()) == (bar, first, lengths[:-1])


def test_repeats_correct_a_misheard_note():
    tune = np.tile(np.append(TUNE, 62), 3)
    misheard = np.where(np.arange(len(tune)) == 22, 69, tune)
    pitch = np.isclose(PITCHES, misheard.repeat(25)[:, None]).astype(np.float32)
    evidence = Evidence(pitch, (np.arange(len(pitch)) % 25 == 0).astype(np.float32))
    beats = np.arange(len(tune), dtype=float)
    assert find_notes(evidence)[:, 2].tolist() == misheard.tolist()
    assert find_notes(with_repeats(evidence, Beat(beats / 2, beats, beats[::4], 4)))[:, 2].tolist() == tune.tolist()


def evidence_of(*notes):
    """For notes of (first frame, frames, pitch, probability of its onset)."""
    pitch, onset = np.zeros((600, len(PITCHES)), np.float32), np.zeros(600, np.float32)
    for first, frames, height, struck in notes:
        pitch[first : first + frames], onset[first] = np.isclose(PITCHES, height), struck
    return Evidence(pitch, onset)


@pytest.mark.parametrize(("struck", "pitches"), [(0.4, [62, 64, 60]), (0.9, [60, 62, 64, 60])])
def test_a_scoop_belongs_to_its_note_unless_both_are_struck(struck, pitches):
    notes = find_notes(evidence_of((10, 6, 60, 1), (16, 20, 62, struck), (36, 20, 64, 1), (56, 20, 60, 1)))
    assert notes[:, 2].tolist() == pitches and notes[0, 0] == pytest.approx(0.2)


def test_stray_notes_before_the_singer_are_left_out():
    line = [(300 + 25 * place, 20, pitch, 1) for place, pitch in enumerate([60, 62, 64])]
    assert find_notes(evidence_of((10, 20, 55, 1), (40, 20, 57, 1), *line))[:, 2].tolist() == [60, 62, 64]


@pytest.mark.parametrize(
    ("quarters", "lags"),
    [(QUARTERS, 0), (np.array([0, 2, 3, 5, 6, 9, 11, 12]) / 3, 0), (np.arange(16) / 2, np.tile([0.09, 0.04], 8))],
    ids=["straight", "swung", "behind the beat"],
)
def test_onsets_move_to_where_they_were_meant(quarters, lags):
    beats = np.arange(20.0)
    assert on_grid(quarters / 2 + lags, Beat(beats / 2, beats, beats[::4], 4)) == pytest.approx(quarters)
