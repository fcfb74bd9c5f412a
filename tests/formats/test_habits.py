"""Files from DAWs, notation programs and synthesizers are read as they sound, and stay right when they are edited."""

import numpy as np
import pytest
from mido import Message, MetaMessage

from tests.formats.smf_bytes import file_of, heard
from tests.songs import line, phrase, song, strum, track
from upmt_hf.editing.collisions import resolve
from upmt_hf.formats.midi.edit import edit, keep
from upmt_hf.formats.midi.reader import reread
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse

TUNE = line(*phrase("D4 F#4:.5 A4:.5 B4 A4 | G4:1.5 F#4:.5 E4:2 | A4 C#5:.5 B4:.5 A4 G4 | F#4 E4 D4:2 " * 4), start=4)
PITCHES = [pitch for _, _, pitch in TUNE]
CHORDS = strum("D Em A D " * 4, start=4)
BEATS = range(4, 68)
NOTE = "00 903c40 60 803c00"
GS_RESET, GM_ON, XG_ON = "00 f00a 41104212 40007f 00 41f7", "00 f005 7e7f0901f7", "00 f008 43104c 00007e 00f7"


def controls(channel, *pairs, at=0):
    return [(at, Message("control_change", channel=channel, control=number, value=value)) for number, value in pairs]


def parameter(channel, number, value):
    return controls(channel, (101, 0), (100, number), (6, value))


def wheel(at, semitones, channel=0, reach=2):
    return at, Message("pitchwheel", channel=channel, pitch=min(round(8192 * semitones / reach), 8191))


def melody_of(raw, **options):
    return analyse(raw, **options).lead.pitches.tolist()


def transposed(source, semitones):
    return reread(source, edit(source, source.notes["pitch"] + semitones * source.pitched))


SWITCHES = {
    "blips ahead of the beat": ([(at - 0.1, 0.05, 24 + at // 4 % 3) for at in BEATS[::4]], {}),
    "held on the beat": ([(at, 8, 25 + at // 8 % 2) for at in BEATS[::8]], {}),
    "under a violin's range": ([(at, 4, 36 + at // 8 % 4) for at in BEATS[::8]], {"program": 40}),
    "above the keyboard": ([(at - 0.125, 0.125, 98 + at // 8 % 3) for at in BEATS[::8]], {}),
    "one at the start": ([(0, 1, 12)], {}),
    "before every note": ([(at - 0.05, 0.04, 41 + (length > 1)) for at, length, _ in TUNE], {}),
}


@pytest.mark.parametrize("habit", SWITCHES)
def test_keyswitches_are_no_music_and_keep_their_keys(habit):
    switches, options = SWITCHES[habit]
    source = analyse(song(track(TUNE + switches, "Melody", **options), track(CHORDS, channel=1)))
    assert source.lead.pitches.tolist() == PITCHES
    for output in (transposed(source.song, 3), reread(source.song, keep(source.song, source.melody.notes))):
        assert output.notes["key"][~output.audible].tolist() == [key for _, _, key in switches]


def test_keyswitches_in_a_track_of_their_own():
    switches = SWITCHES["blips ahead of the beat"][0]
    assert np.count_nonzero(~read_song(song(track(TUNE), track(switches))).audible) == len(switches)


@pytest.mark.parametrize(
    "low",
    [[(at, 4, (38, 40, 45)[at // 4 % 3]) for at in BEATS[::4]], [(66, 2, 26)], [(at, 0.4, 38) for at in BEATS]],
    ids=["a bass line", "a last deep note", "a staccato pedal"],
)
def test_low_notes_under_a_tune_are_music(low):
    assert read_song(song(track(TUNE + low))).pitched.all()


ROCK = [(at, 0.1, (36, 38)[at % 2]) for at in BEATS] + [(at / 2, 0.1, 42) for at in range(8, 136)]
DRUMS = {
    "rock": (ROCK, None),
    "legato ride": ([(at, 1, (35, 40)[at % 2]) for at in BEATS] + [(at, 1, 51) for at in BEATS], "Track 3"),
    "kick and snare": (ROCK[: len(BEATS)], None),
    "hi-hat alone": (ROCK[len(BEATS) :], None),
    "a sampler's kick": ([(at, 1, 60) for at in BEATS], "Kick_01"),
    "congas": (line([60, 62, 63, 64, 61] * 20, 0.5), "Latin Perc."),
    "a plug-in's name": (ROCK[::3], "EZdrummer kit take 2"),
    "German": (line([48, 50, 47, 45, 43] * 9), "Schlagzeug"),
}


@pytest.mark.parametrize("channel", [0, 15])
@pytest.mark.parametrize("habit", DRUMS)
def test_drums_on_any_channel_are_not_harmony_and_keep_their_keys(habit, channel):
    hits, name = DRUMS[habit]
    source = analyse(song(track(TUNE, "Lead"), track(CHORDS), track(hits, name, channel=channel)))
    assert source.lead.harmony == analyse(song(track(TUNE, "Lead"), track(CHORDS))).lead.harmony
    output = transposed(source.song, 2)
    assert sorted(output.notes["key"][~output.pitched]) == sorted(key for _, _, key in hits)


@pytest.mark.parametrize(
    ("notes", "name"),
    [
        (TUNE, "Steel Drums"),
        (TUNE, "Ticket to Ride"),
        ([(at / 2, 0.2, (35, 40, 42, 44)[at // 8 % 4]) for at in range(128)], None),
        ([(at / 2, 0.2, (35, 40, 37)[at // 8 % 3] + fifth) for at in range(128) for fifth in (0, 7)], None),
        ([(at, 0.2, 36) for at in BEATS], "Bass"),
    ],
    ids=["steel drums", "a title", "a staccato bass", "power chords", "a pedal"],
)
def test_pitched_parts_are_not_taken_for_drums(notes, name):
    assert read_song(song(track(notes, name))).pitched.all()


def spread(channel_of, notes=TUNE):
    return [event for number, note in enumerate(notes) for event in track([note], channel=channel_of(number, note[2]))]


def string(_, pitch):
    return 3 + int(np.digitize(pitch, [64, 67, 71]))


LEGATO = [(at, length + 0.4, pitch) for at, length, pitch in TUNE]
SHUFFLED = np.random.default_rng(0).integers(1, 16, len(TUNE)).tolist()
SPREAD = {
    "MPE": [parameter(0, 6, 15) + spread(lambda n, _: 1 + n % 15, LEGATO)],
    "MPE's upper zone": [parameter(15, 6, 7) + spread(lambda n, _: 14 - n % 2, LEGATO)],
    "rotating": [spread(lambda n, _: 1 + n % 15, LEGATO)],
    "any free channel": [spread(lambda n, _: SHUFFLED[n])],
    "a channel a string": [track(channel=3, program=25) + spread(string, LEGATO)],
    "a channel for effects": [spread(lambda n, _: 3 + (n % 7 == 0))],
    "a track a string": [
        track([note for note in TUNE if string(0, note[2]) == n], f"Guitar string {n}", channel=n) for n in range(3, 7)
    ],
}


@pytest.mark.parametrize("habit", SPREAD)
def test_a_tune_over_several_channels_is_one_part(habit):
    raw = song(*SPREAD[habit], track(CHORDS, "Piano"))
    source = read_song(raw)
    assert len(source.parts) == 2
    assert melody_of(raw) == melody_of(raw, track=1) == melody_of(song(*SPREAD[habit])) == PITCHES
    output = transposed(source, 1)
    assert output.parts == source.parts and np.array_equal(output.notes["pitch"], source.notes["pitch"] + 1)


@pytest.mark.parametrize(
    "others",
    [
        [[(at, length, pitch - below) for at, length, pitch in TUNE] for below in (3, 7, 12, 17, 24)],
        [[(at + 0.25, 0.2, pitch) for at, _, pitch in TUNE]],
        [[(at + 0.25, 0.2, 38) for at in BEATS]],
    ],
    ids=["a choir", "an echo", "an off-beat bass"],
)
def test_players_in_one_track_stay_apart(others):
    voices = [[(at, 0.2, pitch) for at, _, pitch in TUNE], *others]
    events = [event for channel, notes in enumerate(voices) for event in track(notes, channel=channel)]
    assert len(read_song(song(events)).parts) == len(voices)


def test_drums_beside_an_mpe_track_stay_drums():
    assert [part.is_drum for part in read_song(song(*SPREAD["MPE"], track(ROCK, channel=9))).parts] == [False, True]


def sysex(data):
    return [(0, Message("sysex", data=bytes.fromhex(data)))]


def scoops(reach):
    return [wheel(at + min(length, 1) * k / 16, k - 2, reach=reach) for at, length, _ in TUNE for k in range(3)]


# What the wheel and the tunings do, and how far below the tune the keys must then lie.
BENDS = {
    "scoops": (scoops(2), 0),
    "a wide range": ([*parameter(0, 0, 12), wheel(0, 5, reach=12)], 5),
    "bent up in each note": (
        parameter(0, 0, 4) + [wheel(at + n / 8, 3 * (n > 0), reach=4) for at, _, _ in TUNE for n in (0, 1)],
        3,
    ),
    "falls": ([wheel(at + share * length, -2 * (share > 0)) for at, length, _ in TUNE for share in (0, 0.8)], 0),
    "half a semitone with vibrato": ([wheel(at, 0.45 + 0.1 * (n % 3 - 1)) for n, (at, _, _) in enumerate(TUNE)], 0),
    "coarse tuning": (parameter(0, 2, 61), -3),
    "fine tuning": (parameter(0, 1, 127), 1),
    "an NRPN after it": (parameter(0, 2, 66) + controls(0, (99, 1), (98, 8), (6, 30)), 2),
    "a wheel that is reset": ([wheel(0, 2), *controls(0, (121, 0), at=1)], 0),
    "master tuning": (sysex("7f7f0404 0042"), 2),
    "GS key shift": (sysex("41104212 401116 3c 5d"), -4),
    "XG transpose": (sysex("43104c 000006 45"), 5),
    "a tuning that is reset": (parameter(0, 2, 70) + sysex("7e7f0901"), 0),
}


@pytest.mark.parametrize("habit", BENDS)
def test_notes_are_read_and_written_at_the_pitch_that_sounds(habit):
    events, below = BENDS[habit]
    source = read_song(song(track([(at, length, pitch - below) for at, length, pitch in TUNE], extra=events)))
    assert source.notes["pitch"].tolist() == PITCHES
    assert read_song(edit(source, resolve(source, PITCHES[::-1]))).notes["pitch"].tolist() == PITCHES[::-1]

    added = source.notes[8:24].copy()
    added["start"] = np.linspace(added["start"][0], added["end"][-1], 17)[:-1]
    added["end"] = np.append(added["start"][1:], added["end"][-1])
    output = read_song(edit(source, source.notes["pitch"], removed=np.arange(8, 24), added=added))
    assert output.notes["pitch"].tolist() == PITCHES
    bend = output.channels.bend(0)
    assert all(np.ptp([cents for *_, cents in bend.spans(*note)]) <= 40 for note in added[["start", "end"]].tolist())
    outside = np.r_[: added["start"][0], added["end"][-1] : source.notes["end"][-1]]
    assert np.array_equal(bend.at(outside), source.channels.bend(0).at(outside))


def test_mpe_members_bend_by_48_semitones_and_with_their_master():
    events = [*parameter(0, 6, 3), wheel(0, 12, channel=1, reach=48), wheel(0, -2)]
    assert read_song(song(track([(0, 1, 60)], channel=1, extra=events))).notes["pitch"].tolist() == [70]


def test_a_release_in_another_track_ends_its_note_and_follows_its_key():
    template = ("00 90{0}40 20 90{1}40 10 80{1}00", "10 80{0}00")
    source = read_song(file_of(*(events.format("3c", "3c") for events in template)))
    assert source.notes[["start", "end"]].tolist() == [(0, 0x10), (0x20, 0x30)]
    assert edit(source, [0x41, 0x43]) == file_of(*(events.format("41", "43") for events in template))
    assert heard(edit(source, [0x3C, 0x3C], removed=[0]))[1][:-1] == []


def test_a_release_on_another_port_ends_nothing():
    assert read_song(file_of("00 903c40", "00 ff210101 10 803c00")).notes["off"].tolist() == [-1]


@pytest.mark.parametrize(
    ("setup", "channel", "is_drum"),
    [
        ("00 b90079 00 c900", 9, False),
        ("00 b90079", 9, True),
        ("00 b90000 00 c900", 9, True),
        ("00 f00a 41104212 401015 00 1bf7", 9, False),
        ("00 f008 43104c 080907 00f7", 9, False),
        ("00 b90079 00 c900" + GM_ON, 9, True),
        ("00 f00a 41104212 401115 02 18f7" + GS_RESET, 0, False),
        ("00 f008 43104c 080007 02f7" + XG_ON, 0, False),
    ],
    ids=["GM2", "no program change", "bank 0", "GS", "XG", "GM on", "GS reset", "XG on"],
)
def test_drum_mode_follows_the_synthesizer(setup, channel, is_drum):
    assert read_song(file_of(f"{setup} 00 9{channel}3c40 60 8{channel}3c00")).parts[0].is_drum == is_drum


def test_a_channel_that_turns_from_drums_to_melodic_is_two_parts():
    source = read_song(file_of("00 992440 60 892400 00 b90079 00 c949 00 993c40 60 893c00"))
    assert source.pitched.tolist() == transposed(source, 1).pitched.tolist() == [False, True]


@pytest.mark.parametrize(
    "ports",
    [("", "00 ff210101"), ("00 ff0901 41", "00 ff0901 42"), ("", "00 ff0901 42")],
    ids=["ports", "devices", "one device"],
)
def test_ports_keep_programs_and_controllers_apart(ports):
    source = read_song(
        file_of(ports[0] + "10" + NOTE[2:], ports[1] + NOTE, ports[0] + "00 c049", ports[1] + "00 c020 00 b00700")
    )
    if ports[0] or "21" in ports[1]:
        assert [part.program for part in source.parts] == [0x49, 0x20]
    first, second = (source.outlets[source.notes["part"] == part][0] for part in (0, 1))
    assert (source.channels.control(first, 7).at(0), source.channels.control(second, 7).at(0)) == (100, 0)


def test_tracks_on_one_channel_keep_their_own_programs():
    assert [part.program for part in read_song(file_of("00 c049" + NOTE, "00 c020" + NOTE)).parts] == [0x49, 0x20]


def test_reset_all_controllers_lifts_the_pedal_and_leaves_the_volume():
    channels = read_song(file_of("00 b0407f 00 b00720 00 b00b10" + NOTE + "00 b07900")).channels
    assert [channels.control(0, number).at([0, 0x60]).tolist() for number in (64, 7, 11)] == [
        [127, 0],
        [32, 32],
        [16, 127],
    ]


def labelled(kind, texts, every=4):
    field = "data" if kind == "sequencer_specific" else "text"
    events = [(4 + every * number, MetaMessage(kind, **{field: text})) for number, text in enumerate(texts)]
    return read_song(song(track(TUNE, "Melody", extra=events)))


def xf(*chords):
    return [tuple(bytes.fromhex(f"437b01 {chord} 7f")) for chord in chords]


CHARTS = {
    "marker": ["D", "Em7", "A7/C#", "Bb"],
    "text": ["[D]", "[Em7]", "[A7/C#]", "[Bb]"],
    "lyrics": ["%D", "%Em7", "%A7/C#", "%Bb"],
    "sequencer_specific": xf("32007f", "330a7f", "361341", "27007f"),
}


@pytest.mark.parametrize("kind", CHARTS)
def test_chord_symbols_move_with_the_song_and_change_with_its_chords(kind):
    source = labelled(kind, CHARTS[kind])
    assert [chord for _, chord in source.chord_symbols] == ["D", "Em7", "A7/C#", "Bb"] and not source.syllables
    changes = [(6 * 480, 10 * 480, "G"), (10 * 480, 11 * 480, "Bm")]
    output = read_song(edit(source, source.notes["pitch"] + 1, key_shift=1, chords=changes))
    expected = [(4, "Eb"), (6, "Ab"), (10, "Cm"), (11, "Fm7"), (12, "Bb7/D"), (16, "Cb")]
    assert [(tick / 480, chord) for tick, chord in output.chord_symbols] == expected
    written = [event.payload[:1] for each in (source, output) for event in each.file.tracks[1].metas[1:-1]]
    assert kind == "marker" or len(set(written)) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["Intro", "A", "A", "B", "A", "C"],
        ["A1", "A2", "B1"],
        ["Go"],
        ["A", "ma", "zing", "grace", "how", "Am", "I", "so"],
    ],
    ids=["sections", "numbered sections", "a cue", "words"],
)
def test_text_that_only_looks_like_chords_stays(texts):
    source = labelled("marker", texts)
    assert edit(source, source.notes["pitch"], key_shift=2, chords=[(0, 9, "G")]) == source.file.raw


def test_syllables_move_and_line_breaks_stay_between_them():
    source = labelled("text", ["@TA title", "\\Hel", "lo ", "\r", "/world"], every=1)
    assert (source.title, source.syllables) == ("A title", [(2400, " Hel"), (2880, "lo "), (3840, " world")])
    output = read_song(edit(source, source.notes["pitch"], syllable_ticks=[2400, 3600, 3700]))
    assert output.metas(1)[1:] == [(2400, b"\\Hel"), (3600, b"lo "), (3600, b"\r"), (3700, b"/world")]
