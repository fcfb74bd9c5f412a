import io
import wave

import mido
import numpy as np
import pytest

from tests.songs import SONG, line, song, strum, track, tune
from upmt_hf.errors import OptionError
from upmt_hf.music.analysis import analyse
from upmt_hf.render import audio, fluidsynth
from upmt_hf.render.audio import render_audio, render_passages

SCALE = [72, 74, 76, 77, 79, 81, 83, 84] * 2
LEAD_IN = 0.1


@pytest.fixture(params=["fluidsynth", "built-in"])
def either_synthesizer(request, monkeypatch):
    if request.param == "built-in":
        monkeypatch.setenv("PATH", "")
    elif not fluidsynth.find_soundfont():
        pytest.skip("FluidSynth and a SoundFont are not installed")
    else:
        monkeypatch.setattr(audio.synth, "play", lambda sounds, length: _silence(sounds, length))


def _silence(sounds, length):
    assert not len(sounds), "FluidSynth failed, and the built-in synthesizer took over"
    return np.zeros(length, np.float32)


def window(sound, start, stop):
    return sound.samples[int((start + LEAD_IN) * sound.rate) : int((stop + LEAD_IN) * sound.rate)]


def strongest_pitch(sound, start, stop):
    samples = window(sound, start, stop)
    hertz = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), sound.rate)).argmax()
    return round(69 + 12 * np.log2(hertz / 440))


def control(at, number, value, channel=1):
    return at, mido.Message("control_change", channel=channel, control=number, value=value)


def test_notes_sound_at_their_pitch_and_time_across_a_tempo_change(either_synthesizer):
    slower = (8, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(60)))
    sound = render_audio(analyse(song(track(line(SCALE), "Melody", extra=[slower]))))
    onsets = [*np.arange(8) / 2, *range(4, 12)]
    assert [strongest_pitch(sound, at + 0.02, at + 0.2) % 12 for at in onsets] == [pitch % 12 for pitch in SCALE]
    assert 12 < len(sound.samples) / sound.rate < 14


def test_a_muted_quiet_melody_is_heard_above_a_loud_band_without_clipping(either_synthesizer):
    melody = track(line(SCALE), "Melody", program=73, velocity=15, extra=[control(0, 7, 0, channel=0)])
    band = [track(strum("Eb Eb Eb Eb"), "Band", channel=channel, velocity=127) for channel in range(1, 6)]
    sound = render_audio(analyse(song(melody, *band)))
    heard = [strongest_pitch(sound, i / 2 + 0.1, i / 2 + 0.45) % 12 == pitch % 12 for i, pitch in enumerate(SCALE)]
    assert np.mean(heard) > 0.9
    assert 0.8 < np.abs(sound.samples).max() < 0.9


def test_a_hi_hat_is_a_hiss_and_not_the_pitch_of_its_key(either_synthesizer):
    sound = render_audio(analyse(song(track(line(SCALE, start=4), "Melody"), track([(0, 0.1, 42)], channel=9))))
    power = np.abs(np.fft.rfft(window(sound, 0, 0.2), sound.rate)) ** 2
    assert power[3000:].sum() > 0.7 * power.sum() > 0


def test_the_pedal_holds_notes_until_it_lifts(either_synthesizer):
    def level(pedal, at):
        piano = track([(0, 0.25, 48)], "Piano", channel=1, extra=pedal)
        return window(render_audio(analyse(song(track(line(SCALE, start=7), "Melody"), piano))), at, at + 0.2).std()

    pedal = [control(0, 64, 127), control(3, 64, 0)]
    assert level(pedal, 1.2) > 10 * level([], 1.2)
    assert level(pedal, 1.2) > 10 * level(pedal, 3)


def test_minutes_of_silence_are_left_out():
    notes = line(SCALE, start=400) + line(SCALE, start=800)
    sound = render_audio(analyse(song(track(notes, "Melody"))))
    assert np.abs(window(sound, 0, 0.3)).max() > 0.1
    assert len(sound.samples) / sound.rate < 23


def test_a_song_past_the_limit_is_cut_and_says_so(monkeypatch, either_synthesizer):
    assert not render_audio(analyse(tune(SCALE))).cut_short
    monkeypatch.setattr(audio, "MAX_SECONDS", 5)
    sound = render_audio(analyse(SONG))
    assert sound.cut_short
    assert len(sound.samples) == 5 * sound.rate


def test_melody_only_and_passages_play_the_tune_alone():
    analysis = analyse(tune(SCALE, chords="Eb Eb Eb Eb", start=4))
    assert strongest_pitch(render_audio(analysis, melody_only=True), 0.1, 0.4) % 12 == 0
    sound = render_passages([analysis.lead[1:3], analysis.lead[4:6]])
    assert [strongest_pitch(sound, at + 0.02, at + 0.2) for at in (0, 0.5, 2.2, 2.7)] == [74, 76, 79, 81]


@pytest.mark.parametrize("seed", range(3))
def test_any_programs_and_keys_give_finite_sound_in_range(seed, either_synthesizer):
    random = np.random.default_rng(seed)
    band = [
        track(
            [(random.uniform(0, 6), random.uniform(0.01, 2), int(key)) for key in random.integers(0, 128, 4)],
            "Band",
            channel,
            program,
        )
        for channel, program in enumerate(random.integers(0, 128, 15).tolist(), 1)
    ]
    sound = render_audio(analyse(song(track(line(SCALE, 0.5), "Melody", program=127), *band), track=1))
    assert np.abs(sound.samples).max() == pytest.approx(0.89, abs=0.01)


def test_the_wav_file_holds_the_samples(tmp_path):
    sound = render_audio(analyse(tune(SCALE)))
    sound.save(tmp_path / "new" / "tune.wav")
    with wave.open(io.BytesIO((tmp_path / "new" / "tune.wav").read_bytes())) as file:
        assert file.getframerate() == sound.rate
        np.testing.assert_allclose(np.frombuffer(file.readframes(-1), "<i2") / 32767, sound.samples, atol=1e-4)
    assert sound._repr_html_().startswith("<audio controls")


def test_a_damaged_soundfont_still_gives_sound_and_a_missing_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("UPMT_SOUNDFONT", str(tmp_path / "mine.sf2"))
    with pytest.raises(OptionError, match=r"mine\.sf2"):
        render_audio(analyse(tune(SCALE)))
    (tmp_path / "mine.sf2").write_bytes(b"RIFF")
    assert render_audio(analyse(tune(SCALE))).samples.std() > 0.02
