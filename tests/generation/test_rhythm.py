import mido
import numpy as np
import pytest

from tests import songs
from upmt_hf.music.analysis import analyse

ALL = "pitch,duration,position"


def transferred(pipe, song=songs.SONG, favorite=songs.FAVORITE, **options):
    return pipe(song, favorite=favorite, instant=True, **options)


def melody(analysis):
    return analysis.song.notes[analysis.melody.notes]


@pytest.mark.parametrize("events", [ALL, "position", "duration", "pitch,position", "pitch,duration"])
@pytest.mark.parametrize("song", [songs.SONG, songs.WALTZ], ids=["4/4", "3/4"])
def test_only_the_melody_changes_and_it_stays_a_melody(pipe, song, events):
    result = transferred(pipe, song, events=events)
    source, output = result.source.song, result.output.song
    new, old = melody(result.output), melody(result.source)
    assert result.midi != song
    assert (new["end"][:-1] <= new["start"][1:]).all()
    assert new["end"][-1] == old["end"][-1]
    assert [event[:3] for event in output.file.tracks[2].events] == [e[:3] for e in source.file.tracks[2].events]
    assert result.metrics["form"] >= 0.95
    assert len(analyse(result.midi).lead) == len(new)
    if "position" not in events:
        assert np.array_equal(new["start"], old["start"])
    if "pitch" not in events:
        assert set(new["pitch"]) <= set(old["pitch"])


def test_the_best_hook_arrives_twice_in_its_own_rhythm(pipe):
    assert sum(quote.hook == 0 and quote.in_rhythm for quote in transferred(pipe, events=ALL).quotes) >= 2


def test_a_repeated_section_repeats_its_new_rhythm(pipe):
    lead = transferred(pipe, events=ALL).output.lead
    first, second = (lead.onsets[(lead.bar_numbers - 1) // 4 == section] for section in (0, 1))
    assert np.array_equal(first + 16 * 12, second)


def test_durations_become_the_favorites(pipe):
    detached = [(start, 0.25, pitch) for start, _, pitch in songs.line([60, 62, 64, 67, 65, 64, 69, 67] * 2)]
    result = transferred(pipe, favorite=songs.song(songs.track(detached, "Melody")), events="duration")
    assert result.metrics_before["d_d"] == 0
    assert result.metrics["d_d"] > 0.7


def test_a_swung_song_stays_swung(pipe):
    pitches = [67, 69, 71, 74, 72, 71, 69, 67, 64, 67, 69, 71, 69] * 4
    song = songs.tune(pitches, [2 / 3, 1 / 3] * 6 + [2], chords="G C " * 4)
    result = transferred(pipe, song, events=ALL)
    assert any(quote.hook is not None for quote in result.quotes)
    assert set(result.output.lead.onsets % 12) <= {0, 4, 8}


def test_every_syllable_keeps_a_note(pipe):
    notes = songs.line([67, 69, 71, 74, 72, 71, 69, 67, 64, 67, 69, 71, 69] * 4, [1] * 12 + [4])
    words = [(start, mido.MetaMessage("lyrics", text="la")) for start, _, _ in notes]
    result = transferred(pipe, songs.song(songs.track(notes, "Melody", extra=words)), events=ALL)
    new, ticks = melody(result.output), melody(result.source)["start"][:, None]
    assert len(new) != len(notes)
    assert ((new["start"] <= ticks) & (ticks < new["end"])).any(axis=1).all()
