import mido
import numpy as np
import pytest

from tests.songs import FAVORITE, SONG, WALTZ, line, phrase, song, strum, track, tune
from upmt_hf.errors import OptionError, SongError
from upmt_hf.music.analysis import analyse


def notes_of(analysis, indices):
    return [(start, end - start, int(pitch)) for start, end, pitch in zip(*analysis.timed(indices), strict=True)]


def melody_of(data, **options):
    analysis = analyse(data, **options)
    return notes_of(analysis, analysis.melody.notes)


def split(data):
    analysis = analyse(data)
    return notes_of(analysis, analysis.melody.notes), notes_of(analysis, analysis.backing)


TUNE, CHORDS = split(SONG)
ROOTS = [(at, pitch) for at, length, pitch in CHORDS if length == 4]
BASS = [(at + beat / 2, 0.4, root) for at, root in ROOTS for beat in range(8)]
ARPEGGIO = [(at + i / 4, 0.25, root + 36 + (0, 7, 12, 7)[i % 4]) for at, root in ROOTS for i in range(16)]
RIVAL = [(at, length, pitch + 7) for at, length, pitch in split(FAVORITE)[0]]
DRUMS = line([36, 42, 38, 42] * 120, 0.25)


def band(*parts, **options):
    return song(*(track(notes, channel=channel) for channel, notes in enumerate(parts)), **options)


@pytest.mark.parametrize("seed", range(4))
def test_the_tune_is_found_in_an_unnamed_band_in_any_order_and_resolution(seed):
    parts = [TUNE, CHORDS, BASS, ARPEGGIO]
    order = np.random.default_rng(seed).permutation(4).tolist()
    tracks = [track(parts[i], channel=i) for i in order] + [track(), track(DRUMS, channel=9)][:seed]
    analysis = analyse(song(*tracks, division=(96, 480, 960, 30720)[seed]))
    assert np.allclose(notes_of(analysis, analysis.melody.notes), TUNE)
    assert analysis.melody.part == order.index(0)
    assert analysis.melody.runner_up not in (None, analysis.melody.part)
    assert analysis.melody.certain


def test_a_track_named_melody_gives_its_top_line_and_nothing_else():
    half = [note for note in CHORDS if note[0] < 56]
    melody = melody_of(song(track(TUNE, "Vocal"), track(half, " melody ", channel=1)))
    assert [(at, pitch) for at, _, pitch in melody] == [
        (at, max(pitch for start, _, pitch in half if start == at)) for at in range(0, 56, 2)
    ]


def test_a_single_track_file_titled_melody_is_still_weighed():
    assert melody_of(song(track(ARPEGGIO, "Melody") + track(TUNE, channel=1) + track(BASS, channel=2))) == TUNE


@pytest.mark.parametrize("sung", [0, 1])
@pytest.mark.parametrize("evidence", ["name", "lyrics", "karaoke"])
def test_names_and_lyrics_decide_between_two_tunes(evidence, sung):
    tunes = [TUNE, RIVAL]
    names = ["Gesang" if evidence == "name" and i == sung else "Lead Guitar" for i in range(2)]
    kind = {"lyrics": "lyrics", "karaoke": "text"}.get(evidence, "marker")
    words = [(0, mido.MetaMessage("text", text="@KMIDI"))]
    words += [(at, mido.MetaMessage(kind, text="la")) for at, _, _ in tunes[sung]]
    analysis = analyse(song(*(track(tunes[i], names[i], i) for i in range(2)), track(CHORDS, channel=2), words))
    assert notes_of(analysis, analysis.melody.notes) == tunes[sung]
    assert ("name" if evidence == "name" else "lyrics") in analysis.melody.reason


def test_a_doubled_tune_is_no_close_call():
    analysis = analyse(band(TUNE, TUNE, CHORDS))
    assert notes_of(analysis, analysis.melody.notes) == TUNE
    assert analysis.melody.certain


def test_accompaniment_alone_is_an_uncertain_choice():
    assert not analyse(band(CHORDS, BASS, ARPEGGIO)).melody.certain


@pytest.mark.parametrize("turns", [(56,), (32, 64), (15, 47, 79)])
def test_a_melody_is_followed_from_one_instrument_to_another(turns):
    first, second = ([note for note in TUNE if np.searchsorted(turns, note[0], "right") % 2 == i] for i in range(2))
    analysis = analyse(band(first, second, CHORDS, BASS))
    assert notes_of(analysis, analysis.melody.notes) == TUNE
    assert "handed to part" in analysis.melody.reason
    assert melody_of(band(first, second, CHORDS, BASS), track=2) == second


@pytest.mark.parametrize("data", [SONG, FAVORITE, WALTZ], ids=["song", "favorite", "waltz"])
def test_a_melody_is_separated_from_broken_chords_in_its_part(data):
    melody, chords = split(data)
    bars = [note for note in chords if note[2] < 48]
    left = [(at + i / 2, 0.5, root + (0, 7, 12, 7)[i % 4]) for at, bar, root in bars for i in range(int(2 * bar))]
    found = set(melody_of(band(melody + left)))
    assert len(found & set(melody)) >= 0.9 * max(len(found), len(melody))


def test_a_tune_in_block_chords_is_their_top_line():
    block = [(at, length, pitch - below) for at, length, pitch in TUNE for below in (0, 5, 12)]
    assert melody_of(band(block, CHORDS, BASS)) == TUNE


def test_a_part_can_be_asked_for():
    data = song(track(TUNE, "Melody"), track(DRUMS, channel=9), track(BASS, channel=1), track(ARPEGGIO, channel=2))
    assert analyse(data, track=3).melody.part == 2
    assert melody_of(data, track="busiest") == ARPEGGIO


@pytest.mark.parametrize(("wanted", "cause"), [(2, "is drums"), (0, "no part"), (4, "no part"), ("loud", "no part")])
def test_a_wrong_part_is_told_what_is_allowed(wanted, cause):
    with pytest.raises(OptionError, match=f"{cause}.*choose 1, 3 or 'busiest'"):
        analyse(song(track(TUNE), track(DRUMS, channel=9), track(BASS, channel=1)), track=wanted)


@pytest.mark.parametrize("name", ["Melody", None])
@pytest.mark.parametrize(
    ("pitches", "cause"),
    [
        ([60, 64, 62, 67, 65], "too few notes"),
        ([60] * 40, "repeats a pitch"),
        (list(range(60, 85)), "a scale"),
        (phrase("C4 D4 E4 F4 G4 A4 B4 C5 B4 A4 G4 F4 E4 D4 C4")[0], "a scale"),
    ],
)
def test_what_is_no_tune_is_refused(pitches, cause, name):
    with pytest.raises(SongError, match=cause):
        analyse(tune(pitches, name=name))


def test_eight_slow_bars_are_a_tune():
    slow = line(*phrase("C4:2 E4:2 | G4:4 | A4:2 F4:2 | G4:4 | F4:2 D4:2 | E4:4 | D4:2 B3:2 | C4:4"))
    assert melody_of(band(slow, strum("C C F C Dm C G C"))) == slow


@pytest.mark.parametrize("seed", range(20))
def test_any_notes_give_one_line_whatever_the_track_order(seed):
    rng = np.random.default_rng(seed)
    parts = [
        list({(at, pitch): (at, length, pitch) for at, length, pitch in zip(*columns, strict=True)}.values())
        for count in rng.integers(30, 200, rng.integers(1, 5))
        for columns in [(rng.integers(0, 256, count) / 4, rng.choice([0.25, 1, 6], count), rng.integers(0, 128, count))]
    ]
    melody = melody_of(band(*parts))
    assert len(melody) >= 12
    assert (np.diff([at for at, _, _ in melody]) > 0).all()
    assert melody == melody_of(band(*parts[::-1]))


@pytest.mark.parametrize("turn", [8, 32, 104])
@pytest.mark.parametrize(
    "names", [("Melody", "Melody 2"), ("Melody 1", "Melody 2"), ("Verse melody", "MELODY"), ("Vocal A", "Vocal B")]
)
def test_a_melody_in_two_tracks_is_all_found(names, turn):
    halves = [[note for note in TUNE if note[0] // turn % 2 == n] for n in (0, 1)]
    tracks = [track(halves[n], names[n], channel=n, program=70 + n) for n in (0, 1)]
    assert melody_of(song(*tracks, track(CHORDS, channel=2))) == TUNE


@pytest.mark.parametrize(("delay", "interval"), [(0, 4), (0.75, 0)])
def test_a_second_melody_track_that_plays_along_adds_nothing(delay, interval):
    second = [(at + delay, length, pitch + interval) for at, length, pitch in TUNE]
    assert melody_of(song(track(TUNE, "Melody"), track(second, "Melody 2", channel=1))) == TUNE
