import io

import av
import numpy as np
import pytest

from tests.sounds import RATE, encoded
from upmt_hf.errors import SongError
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.recording import is_recording, sound
from upmt_hf.formats.recording.sound import decode

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)
LONG_TONE = np.tile(TONE, 5)


def holds_the_tone(file: bytes, seconds: float = 2) -> bool:
    middle = decode(io.BytesIO(file))[0]
    hertz = np.abs(np.fft.rfft(middle)).argmax() * RATE / len(middle)
    return is_recording(file) and abs(hertz - 440) < 2 and abs(len(middle) / RATE - seconds) < 0.25


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout", "options"),
    [
        ("mp3", "libmp3lame", 44100, "stereo", {}),
        ("mp3", "libmp3lame", 22050, "mono", {"id3v2_version": "0", "write_xing": "0"}),
        ("ipod", "aac", 48000, "stereo", {}),
        ("adts", "aac", 44100, "mono", {}),
        ("mp4", "aac", 44100, "mono", {"movflags": "frag_keyframe+empty_moov"}),  # as Safari records
        ("webm", "libopus", 48000, "mono", {"live": "1"}),  # as Chromium does: no length in the header
        ("ogg", "libopus", 48000, "stereo", {}),
        ("flac", "flac", 96000, "5.1", {}),
        ("wav", "pcm_u8", 8000, "mono", {}),
        ("wav", "pcm_s24le", 192000, "7.1", {}),
        ("aiff", "pcm_s16be", 44100, "stereo", {}),
        ("caf", "pcm_s16be", 44100, "mono", {}),
        ("mpegts", "aac", 48000, "stereo", {}),
    ],
)
def test_any_format_rate_and_channel_count_is_decoded(container, codec, rate, layout, options):
    assert holds_the_tone(encoded(TONE, container, codec, rate, layout, **options))


def video(with_sound: bool, delay: int = 0) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as output:
        picture = output.add_stream("mpeg4", rate=5, width=32, height=32)
        if with_sound:
            track = output.add_stream("aac", rate=RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(TONE[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, delay * RATE
            output.mux(track.encode(frame) + track.encode(None))
        for _ in range(25):
            output.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        output.mux(picture.encode(None))
    return file.getvalue()


def test_a_video_gives_its_sound():
    assert holds_the_tone(video(with_sound=True))
    with pytest.raises(SongError, match="no sound track"):
        read_song(video(with_sound=False))


def test_sound_that_starts_late_keeps_the_time_of_its_video():
    middle = decode(io.BytesIO(video(with_sound=True, delay=2)))[0]
    assert np.argmax(np.abs(middle) > 0.1) / RATE == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("right", [0, -1])
def test_mono_on_one_channel_or_in_opposite_phase_is_the_middle(right):
    middle, side = decode(io.BytesIO(encoded(np.stack([TONE, right * TONE]), layout="stereo")))
    assert middle.std() > 0.2 and not side.any()


def test_joined_files_may_change_their_rate_and_carry_tags():
    parts = [encoded(TONE, "mp3", "libmp3lame", *form, write_xing="0") for form in [(44100, "stereo"), (32000, "mono")]]
    middle = decode(io.BytesIO(b"".join(parts) + b"TAG" + bytes(125)))[0]
    assert len(middle) / RATE == pytest.approx(4, abs=0.3)


def test_tags_that_are_not_utf8_do_no_harm():
    file = encoded(TONE)
    assert b"Lavf" in file and holds_the_tone(file.replace(b"Lavf", b"\xe9\xff\xe8\x80"))


@pytest.mark.parametrize("form", [("mp3", "libmp3lame"), ("ipod", "aac"), ("flac", "flac")])
def test_a_file_that_was_cut_short_is_refused(form):
    file = encoded(LONG_TONE, *form)
    with pytest.raises(SongError, match="damaged"):
        read_song(file[: len(file) // 2])


@pytest.mark.parametrize("form", [("mp3", "libmp3lame"), ("ipod", "aac"), ("ogg", "libopus"), ("wav", "pcm_f32le")])
def test_any_damage_gives_sound_or_one_line(form):
    file, rng = np.frombuffer(encoded(TONE, *form), np.uint8), np.random.default_rng(0)
    for reach in [60, 600, len(file)] * 8:
        damaged = file.copy()
        damaged[rng.integers(4, reach, reach // 30)] = rng.integers(256, size=reach // 30)
        try:
            assert np.isfinite(decode(io.BytesIO(damaged.tobytes()))).all()
        except SongError as error:
            assert "\n" not in str(error)


def test_a_long_recording_is_refused_before_it_is_decoded(monkeypatch):
    second = encoded(TONE[:RATE], "mp3", "libmp3lame", 8000, write_xing="0", id3v2_version="0")
    monkeypatch.setattr(sound, "_samples", None)
    with pytest.raises(SongError, match="limit of 20 minutes"):
        read_song(second * 21 * 60)


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile {}\n", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"]
)
def test_a_file_that_a_playlist_names_is_not_opened(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.mp3").write_bytes(encoded(TONE, "mp3", "libmp3lame"))
    (tmp_path / "list.m3u8").write_text(text.format("private.mp3"))
    with av.open("list.m3u8") as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with (tmp_path / "list.m3u8").open("rb") as file, pytest.raises(SongError, match="cannot be decoded"):
        decode(file)


@pytest.mark.parametrize("head", [b"MThd", b"RIFF\0\0\0\0RMID", "<?xml".encode("utf-16"), b"PK\3\4", b"X:1\n", b""])
def test_other_formats_are_no_recordings(head):
    assert not is_recording(head)
