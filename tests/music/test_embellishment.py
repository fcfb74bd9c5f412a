import numpy as np
import pytest

from tests.songs import line, phrase, song, strum, track
from upmt_hf.music.analysis import analyse

TUNE = line(*phrase("D4 F#4:.5 A4:.5 B4 A4 | G4:1.5 F#4:.5 E4:2 | A4 C#5:.5 B4:.5 A4 G4 | F#4 E4 D4:2 " * 4), start=4)
CHORDS = strum("D Em A D " * 4, start=4)
LONG = [note for note in TUNE if note[1] == 2]


def ornamented(figure):
    """The tune with each long note as (delay, length, semitones) rows."""
    return [note for note in TUNE if note not in LONG] + [
        (at + delay, length, pitch + step) for at, _, pitch in LONG for delay, length, step in figure
    ]


def trill(pace, first=0, until=2):
    return [(n * pace, pace, 2 * ((n + first) % 2)) for n in range(round(until / pace))]


FIGURES = {
    "grace note": [(-1 / 12, 1 / 12, 2), (0, 2, 0)],
    "grace note on the beat": [(0, 0.125, -1), (0.125, 1.875, 0)],
    "slide": [(-0.2, 0.1, -3), (-0.1, 0.1, -2), (0, 2, 0)],
    "mordent": [(0, 0.125, 0), (0.125, 0.125, 2), (0.25, 1.75, 0)],
    "trill": trill(1 / 8),
    "quick trill": trill(1 / 24),
    "trill from above": trill(1 / 6, first=1),
    "trill that comes to rest": [*trill(1 / 8, until=1.25), (1.25, 0.75, 0)],
}


def assert_is_the_tune(analysis):
    assert analysis.lead.pitches.tolist() == [pitch for _, _, pitch in TUNE]
    assert np.allclose(analysis.grid.quarters(analysis.melody.starts), [at for at, _, _ in TUNE])


@pytest.mark.parametrize("name", ["Melody", None])
@pytest.mark.parametrize("figure", FIGURES)
def test_an_ornament_belongs_to_its_note(figure, name):
    analysis = analyse(song(track(ornamented(FIGURES[figure]), name), track(CHORDS, channel=1)))
    assert_is_the_tune(analysis)
    assert np.allclose(analysis.grid.quarters(analysis.melody.ends), [at + length for at, length, _ in TUNE])
    embellished = analysis.melody.embellished
    owners = np.searchsorted(analysis.melody.notes, embellished.owners[~embellished.is_plain])
    assert owners.tolist() == [TUNE.index(note) for note in LONG for _ in FIGURES[figure][1:]]


def test_a_doubling_follows_with_its_ornaments():
    notes = ornamented(FIGURES["trill"])
    flute = [(at, length, pitch + 12) for at, length, pitch in notes]
    followers = analyse(song(track(notes, "Melody"), track(flute, channel=1))).followers
    assert (len(followers.notes), np.count_nonzero(~followers.rigid)) == (len(flute), len(TUNE))


@pytest.mark.parametrize(
    ("figure", "tempo"),
    [(trill(1 / 4), 100), ([(n / 8, 1 / 8, n) for n in range(8)] + [(1, 1, 8)], 120), (FIGURES["mordent"], 50)],
    ids=["sixteenths", "a run", "slow thirty-seconds"],
)
def test_quick_notes_of_the_tune_are_no_ornament(figure, tempo):
    notes = ornamented(figure)
    assert len(analyse(song(track(notes, "Melody"), tempo=tempo)).lead) == len(notes)


@pytest.mark.parametrize("name", ["Melody", None])
@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_a_transcribers_overtones_follow_their_notes(share, name):
    rng = np.random.default_rng(0)
    haunted = np.flatnonzero(rng.random(len(TUNE)) < share)
    ghosts = [
        (at + rng.uniform(-0.03, 0.2), 0.6 * length, pitch + int(rng.choice([12, 19, 24, -12])))
        for at, length, pitch in (TUNE[n] for n in haunted)
    ]
    analysis = analyse(song(track(TUNE, name, velocity=85) + track(ghosts, velocity=45)))
    assert_is_the_tune(analysis)
    assert analysis.melody.certain
    assert analysis.followers.leaders.tolist() == haunted.tolist() and analysis.followers.rigid.all()


def test_a_soft_tune_over_a_loud_bass_is_no_overtone():
    bass = [note for note in CHORDS if note[1] == 4]
    assert_is_the_tune(analyse(song(track(TUNE, "Melody", velocity=50) + track(bass, velocity=110))))
