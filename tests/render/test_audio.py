import io
import os
import tracemalloc
import wave

import av
import mido
import numpy as np
import pytest

from tests.songs import SONG, line, song, strum, track, tune
from upmt_hf.errors import OptionError, SongError, UPMTError
from upmt_hf.music.analysis import analyse
from upmt_hf.render.audio import render_audio, render_passages
from upmt_hf.render.sound import fluidsynth, mix
from upmt_hf.render.sound.instruments import INSTRUMENTS
from upmt_hf.render.sound.performance import RATE
from upmt_hf.render.sound.tones import tone

SCALE = [72, 74, 76, 77, 79, 81, 83, 84] * 2
LEAD_IN = 0.1


@pytest.fixture
def built_in(monkeypatch):
    monkeypatch.setenv("UPMT_SOUNDFONT", "built-in")


@pytest.fixture
def sampled():
    if not fluidsynth.find_soundfont():
        pytest.skip("FluidSynth and a SoundFont are not installed")


@pytest.fixture(params=["sampled", "built_in"])
def either_synthesizer(request):
    request.getfixturevalue(request.param)


def ears(sound, start, stop):
    return sound.samples[int((start + LEAD_IN) * sound.rate) : int((stop + LEAD_IN) * sound.rate)]


def window(sound, start, stop):
    return ears(sound, start, stop).mean(axis=1)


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
    assert 0.5 < np.abs(sound.samples).max() < 0.9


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
    assert sound.moment(np.array([200, 400])) == pytest.approx([LEAD_IN, LEAD_IN + 8 + 4])
    assert np.abs(window(sound, 0, 0.3)).max() > 0.1
    assert len(sound.samples) / sound.rate < 23


def test_bends_pans_and_program_changes_are_followed(either_synthesizer):
    bend_up = (0.75, mido.Message("pitchwheel", pitch=8191))
    later = [(2, mido.Message("pitchwheel", pitch=0)), control(2, 10, 127, 0), (4, mido.Message("program_change"))]
    notes = [(0, 2, 72), (2, 2, 72), (4, 4, 72), *line(SCALE, 0.5, start=8)]
    extra = [control(0, 10, 0, 0), bend_up, *later]
    sound = render_audio(analyse(song(track(notes, "Melody", program=73, extra=extra))))
    assert [strongest_pitch(sound, at, at + 0.25) % 12 for at in (0.1, 0.65, 1.5)] == [0, 2, 0]
    (left, faint_right), (faint_left, right) = ears(sound, 0.1, 0.3).std(axis=0), ears(sound, 1.6, 1.9).std(axis=0)
    assert left > 2 * faint_right
    assert right > 2 * faint_left
    assert window(sound, 1.7, 1.9).std() > 0.6 * window(sound, 1.2, 1.4).std()  # the flute holds its level
    assert window(sound, 3.7, 3.9).std() < 0.4 * window(sound, 2.1, 2.3).std()  # the piano dies away


def test_a_long_song_is_written_whole_in_bounded_memory(built_in, tmp_path):
    sound = render_audio(analyse(tune([72, 74, 76, 79] * 40, tempo=15)))
    tracemalloc.start()
    sound.save(tmp_path / "long.wav")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    with wave.open(str(tmp_path / "long.wav")) as file:
        assert file.getnframes() > 640 * RATE
        file.setpos(639 * RATE)
        assert np.frombuffer(file.readframes(RATE), "<i2").std() > 1000
    assert peak < (tmp_path / "long.wav").stat().st_size / 3


def test_sound_past_the_limit_is_refused_before_any_is_played():
    with pytest.raises(SongError, match="longer than the limit of 8 hours"):
        render_audio(analyse(tune([72, 74, 76, 79] * 500, tempo=4)))


def test_the_opening_is_the_start_of_the_whole_and_playing_can_start_anywhere(either_synthesizer):
    sound = render_audio(analyse(tune(SCALE, chords="C F G C")))
    np.testing.assert_array_equal(sound.opening(2.5).samples, sound.samples[: int(2.5 * RATE)])
    later = np.concatenate(list(sound.blocks(start=5)))
    assert len(later) == len(sound.samples) - 5 * RATE
    assert later[RATE:].std() == pytest.approx(sound.samples[6 * RATE :].std(), rel=0.1)


def test_the_limiter_holds_the_peak_smoothly_and_leaves_the_rest():
    time = np.arange(3 * mix.BLOCK) / RATE
    loud = np.abs(time - 2) < 0.2  # across the edge of a block
    wave = np.tile(np.sin(2 * np.pi * 100 * time) * np.where(loud, 2, 0.5), (2, 1)).astype(np.float32)
    limited = np.hstack(list(mix._limited(iter(np.split(wave, 3, axis=1)))))[0]
    assert np.abs(limited).max() == pytest.approx(mix.PEAK, abs=1e-3)
    assert np.abs(np.diff(limited)).max() < 0.03
    assert np.abs(limited[:RATE]).max() == np.abs(limited[-RATE:]).max() == pytest.approx(0.5)


def test_every_built_in_instrument_is_in_tune_starts_without_a_click_and_is_not_shrill():
    for timbre in set(INSTRUMENTS) - {None}:
        wave = tone(timbre, 69, 0.7, 1)
        power = np.abs(np.fft.rfft(wave)) ** 2
        assert 415 + power[415:466].argmax() == pytest.approx(440, abs=3), timbre
        assert np.abs(wave[:4]).max() < 0.02 * np.abs(wave).max(), timbre
        assert power[5000:].sum() < 0.01 * power.sum(), timbre


def test_melody_only_and_passages_play_the_tune_alone():
    analysis = analyse(tune(SCALE, chords="Eb Eb Eb Eb", start=4))
    assert strongest_pitch(render_audio(analysis, melody_only=True), 0.1, 0.4) % 12 == 0
    sound = render_passages([analysis.lead[1:3], analysis.lead[4:6]])
    assert [strongest_pitch(sound, at + 0.02, at + 0.2) for at in (0, 0.5, 2.2, 2.7)] == [74, 76, 79, 81]


@pytest.mark.parametrize("seed", range(2))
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
    assert 0.3 < np.abs(sound.samples).max() < 0.9


def test_the_wav_file_holds_the_samples(tmp_path, built_in):
    sound = render_audio(analyse(tune(SCALE)))
    sound.save(tmp_path / "new" / "tune.wav")
    with wave.open(io.BytesIO((tmp_path / "new" / "tune.wav").read_bytes())) as file:
        assert file.getframerate() == sound.rate
        samples = np.frombuffer(file.readframes(-1), "<i2").reshape(-1, file.getnchannels())
    np.testing.assert_allclose(samples / 32767, sound.samples, atol=1e-4)
    assert sound._repr_html_().startswith("<audio controls")


def test_the_mp3_file_holds_the_same_sound_and_its_title(built_in):
    sound = render_audio(analyse(song(track(line(SCALE, 0.25), "Melody", extra=[control(0, 10, 20, 0)]))))
    with av.open(io.BytesIO(sound.mp3("Träumerei 夢"))) as file:
        assert file.metadata["title"] == "Träumerei 夢"
        decoded = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)]).T
    assert (decoded - sound.samples).std() < 0.1 * sound.samples.std()


def test_a_damaged_or_missing_soundfont_is_named_and_no_other_sound_is_written(sampled, tmp_path, monkeypatch):
    monkeypatch.setenv("UPMT_SOUNDFONT", str(tmp_path / "mine.sf2"))
    with pytest.raises(OptionError, match=r"mine\.sf2"):
        render_audio(analyse(SONG))
    for content in (b"RIFF", b"RIFF\x04\0\0\0sfbk"):
        (tmp_path / "mine.sf2").write_bytes(content)
        with pytest.raises(UPMTError, match=r"^FluidSynth could not play mine\.sf2 .*built-in$"):
            render_audio(analyse(SONG)).save(tmp_path / "song.wav")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.sf2"]


@pytest.mark.parametrize("script", ["exit 3", "exec sleep 30"])
def test_a_fluidsynth_that_dies_or_hangs_is_reported(tmp_path, monkeypatch, script):
    program = tmp_path / "fluidsynth"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("UPMT_SOUNDFONT", str(program))
    monkeypatch.setattr(fluidsynth, "PATIENCE", 0.2)
    with pytest.raises(UPMTError, match="stopped before the end"):
        render_audio(analyse(SONG)).wav()
