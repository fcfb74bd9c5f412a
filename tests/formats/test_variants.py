"""One song in the forms in which people save it."""

import mido
import numpy as np
import pytest

from tests import songs
from tests.formats.smf_bytes import chunk, load, rmid
from upmt_hf.editing.collisions import held_together
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.midi.smf import scan
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import NOTE_FIELDS

TUNE = songs.line(
    *songs.phrase("E4:.5 G4:.5 C5 B4:1.5 G4:.5 | A4:.75 A4:.25 F4 D4:2 | G4 B4:.5 D5:.5 F5 D5 | C5:3 r " * 3)
)
CHORDS = songs.strum("C Dm G C " * 3)
TEMPO = mido.MetaMessage("set_tempo", tempo=600_000)


def band(*more, notes=TUNE, extra=(), name="Melody", tempo=100, **options):
    melody, piano = songs.track(notes, name, extra=extra), songs.track(CHORDS, name and "Piano", channel=1)
    return songs.song(melody, piano, *more, tempo=tempo, **options)


def during_each_note(message):
    return [(start + length / 2, message(pitch)) for start, length, pitch in TUNE]


def with_bodies(raw, change):
    return raw[:14] + b"".join(chunk(b"MTrk", change(raw[t.start : t.end])) for t in scan(raw).tracks)


def with_file(change, raw):
    file = load(raw)
    change(file)
    return songs.to_bytes(file)


def silent_releases(file):
    for track in file.tracks:
        for index, message in enumerate(track):
            if message.type == "note_off":
                track[index] = mido.Message(
                    "note_on", channel=message.channel, note=message.note, velocity=0, time=message.time
                )


def one_track(file):
    file.tracks, file.type = [mido.merge_tracks(file.tracks)], 0


CLEAN = band()
LYRICS = during_each_note(lambda _: mido.MetaMessage("lyrics", text="うた".encode("shift_jis").decode("latin-1")))
SAME = {
    "running status": with_file(silent_releases, CLEAN),
    "running status over text": with_bodies(
        with_file(silent_releases, CLEAN), lambda body: body.replace(b"\x40\x00\x00", b"\x40\x00\x00\xff\x01\x00\x00")
    ),
    "RMID": rmid(CLEAN),
    "unknown chunk": CLEAN[:14] + chunk(b"XFKM", b"MTrk") + CLEAN[14:],
    "trailing bytes": CLEAN + bytes(51),
    "last byte missing": CLEAN[:-1],
    "no end of track": with_bodies(CLEAN, lambda body: body[:-4]),
    "invalid key signature": with_bodies(CLEAN, lambda body: bytes.fromhex("00 ff5902 2009") + body),
    "unknown meta": band(extra=during_each_note(lambda _: mido.UnknownMetaMessage(0x60, (1, 2)))),
    "Shift-JIS lyrics": band(extra=LYRICS),
    "karaoke track": band(songs.track(name="Words", extra=LYRICS)),
    "tempo on another track": band(songs.track(extra=[(0, TEMPO)]), tempo=None),
    "XG reset": band(extra=[(0, mido.Message("sysex", data=bytes.fromhex("43104c00007e00")))]),
    "loose name": band(name=" MELODY  "),
    "empty tracks": band([], songs.track(name="Spare")),
    "drums": band(songs.track(songs.line([36, 42] * 60, 0.5), channel=9)),
    "aftertouch": band(extra=during_each_note(lambda pitch: mido.Message("polytouch", note=pitch, value=9))),
    "bends": band(extra=during_each_note(lambda _: mido.Message("pitchwheel", pitch=30))),
    "tracks reversed": with_file(lambda file: file.tracks.reverse(), CLEAN),
    "96 ticks": band(division=96),
    "1000 ticks": band(division=1000),
    "30720 ticks": band(division=30720),
    "type 2": CLEAN[:9] + b"\2" + CLEAN[10:],
}
WORKS = {
    "no names": band(name=None),
    "type 0": with_file(one_track, band(name=None)),
    "one channel": songs.song(songs.track(TUNE + CHORDS)),
    "shared channel": songs.song(songs.track(TUNE, "Melody"), songs.track(CHORDS)),
    "off the grid": songs.song(*(songs.track([(s * 1.21, n * 1.21, p) for s, n, p in t]) for t in (TUNE, CHORDS))),
    "legato": band(notes=[(start, length + 0.1, pitch) for start, length, pitch in TUNE]),
    "struck twice": band(notes=TUNE + [(start + 0.125, length, pitch) for start, length, pitch in TUNE[::5]]),
    "never released": band(extra=[(47, mido.Message("note_on", note=74))]),
    "stray releases": band(extra=during_each_note(lambda pitch: mido.Message("note_off", note=pitch + 2))),
    "odd metres": band(extra=[songs.signature(4, (7, 8)), songs.signature(11, (5, 4))]),
    "no metre or tempo": band(metre=None, tempo=None),
    "SMPTE": CLEAN[:12] + bytes([256 - 24, 40]) + CLEAN[14:],
    "long silence": songs.song(songs.track([(start + 800, *rest) for start, *rest in TUNE])),
    "doubled": band(songs.track([(start, length, pitch + 12) for start, length, pitch in TUNE], channel=2)),
    "extreme pitches": band(songs.track(songs.line([0, 127] * 6, 4), channel=2)),
    "second port": band(songs.track(CHORDS, extra=[(0, mido.MetaMessage("midi_port", port=1))])),
}


def fields(lead):
    return [getattr(lead, name).tolist() for name in NOTE_FIELDS], lead.bars.starts.tolist(), lead.bars.first


@pytest.fixture(scope="module")
def transfer(pipe):
    profile = pipe.personalize(songs.SONG, instant=True)
    return lambda raw: pipe(raw, profile=profile, events="pitch")


@pytest.fixture(scope="module")
def clean_pitches(transfer):
    return transfer(CLEAN).output.lead.pitches


def assert_only_keys_changed(before, after):
    song, new = read_song(before), read_song(after)
    keys = {event.end - 2 for track in song.file.tracks for event in track.events if event.status < 0xB0}
    changed = {at for at, (old, now) in enumerate(zip(before, after, strict=True)) if old != now}
    assert changed and changed <= keys
    old_order, new_order = (np.lexsort((each.notes["on"], each.notes["part"])) for each in (song, new))
    kept = ["start", "end", "velocity", "off"]
    assert np.array_equal(song.notes[kept][old_order], new.notes[kept][new_order])
    pitches = new.notes["pitch"][new_order][np.argsort(old_order)]
    assert np.not_equal(*pitches[held_together(song, old_order).T]).all()
    assert np.array_equal(pitches[~song.pitched], song.notes["pitch"][~song.pitched])


@pytest.mark.parametrize("name", SAME)
def test_the_same_music_gives_the_same_lead(name):
    source = analyse(SAME[name])
    assert SAME[name] != CLEAN
    assert fields(source.lead) == fields(analyse(CLEAN).lead)
    assert edit(source.song, source.song.notes["pitch"]) == SAME[name]


@pytest.mark.parametrize("name", SAME)
def test_the_same_music_gives_the_same_transfer(name, transfer, clean_pitches):
    result = transfer(SAME[name])
    assert np.array_equal(result.output.lead.pitches, clean_pitches)
    assert_only_keys_changed(SAME[name], result.midi)


@pytest.mark.parametrize("name", WORKS)
def test_other_forms_transfer_with_nothing_lost(name, transfer):
    assert_only_keys_changed(WORKS[name], transfer(WORKS[name]).midi)
