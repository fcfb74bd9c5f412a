"""What the model and its adapter do to a result."""

from dataclasses import replace

import mido
import numpy as np
import pytest
from transformers import SuppressTokensLogitsProcessor

from tests import songs
from upmt_hf import UPMTPipeline, demo
from upmt_hf.generation import weights
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse
from upmt_hf.music.metrics import pattern_similarity

TUNE = [67, 69, 71, 74, 72, 71, 69, 67, 64, 67, 69, 71, 69]
# Dotted throughout, and in thirds, unlike the song.
DOTTED = songs.tune([60, 64, 67, 64, 69, 65, 62, 65, 67, 71, 67, 64, 60, 64, 69, 72, 69, 65, 62, 59, 62, 67, 60] * 2,
                    [0.75, 0.25] * 6 + [2] + [0.75, 0.25] * 4 + [0.5, 3.5], chords="C F G C " * 2)  # fmt: skip


@pytest.fixture(scope="module")
def trained():
    return UPMTPipeline.from_pretrained()


def written(result):
    """The written lines, less their last notes, which the input settles."""
    return result.output.lead[
        np.array([note for line in result.lines if line.role == "write" for note in line.notes[:-1]])
    ]


def gaps(result):
    lines = (line.notes for line in result.lines if line.role == "write")
    return np.concatenate([np.diff(result.output.lead.onsets[notes]) for notes in lines])


def transferred(pipe, song=songs.SONG, favorite=songs.FAVORITE, **options):
    return pipe(song, favorite=favorite, instant=True, **options)


def test_the_adapter_alone_carries_the_favorites_manner(trained, monkeypatch):
    monkeypatch.setattr(weights, "PATTERN_REWARD", 0)
    own, other = trained.personalize(DOTTED), trained.personalize(demo.SONGS["Ode to Joy"])
    results = [trained(songs.SONG, profile=each, strength=1) for each in (own, replace(own, adapter=other.adapter))]
    dotted = [np.isin(gaps(result), (3, 9)).mean() for result in results]
    thirds = [pattern_similarity(written(result).pitches, [own.favorites[0].pitches], 2) for result in results]
    assert dotted[0] > 0.6 > 0.3 > dotted[1]
    assert thirds[0] > thirds[1] + 0.2


def test_instant_mode_shows_the_base_the_favorite(trained, monkeypatch):
    monkeypatch.setattr(weights, "PATTERN_REWARD", 0)
    favorites = (DOTTED, demo.SONGS["Ode to Joy"])
    dotted = [np.isin(gaps(transferred(trained, favorite=each, strength=1)), (3, 9)).mean() for each in favorites]
    assert dotted[0] > dotted[1] + 0.3


def test_takes_differ_even_where_the_adapter_is_sure(trained):
    results = trained(demo.SONG, favorite=demo.FAVORITE, takes=6)
    assert not results[0].notices
    assert len({result.midi for result in results}) == 6


def test_the_trained_base_sings_by_step_and_follows_the_songs_height(trained, pipe):
    good, untrained = (transferred(each, strength=1) for each in (trained, pipe))
    leaps = [np.abs(np.diff(written(result).pitches)).mean() for result in (good, untrained)]
    assert leaps[0] < 3.5 < leaps[1]
    lines = [each for each in good.take.passages if each.role == "write"]
    assert np.mean([abs(each.pitches.mean() - good.source.lead.pitches[each.replaces].mean()) for each in lines]) < 2.5


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_users_processor_is_obeyed_and_cannot_break_a_line(pipe, tiny_profile, method):
    def lengths(*suppressed):
        more = [SuppressTokensLogitsProcessor(list(ids)) for ids in suppressed]
        profile = replace(tiny_profile, recipe=tiny_profile.recipe.model_copy(update={"method": method}))
        events = "duration" if method == "paper" else None
        result = pipe(songs.SONG, profile=profile, events=events, logits_processor=more)
        return written(result).durations if method == "paper" else gaps(result)

    others = set(range(len(remi()))) - {remi()["Duration_3"]}
    assert np.mean(lengths(others) == 3) > np.mean(lengths() == 3) + 0.3  # a line's end and a pattern are forced
    assert np.array_equal(lengths(range(len(remi()))), lengths())


@pytest.mark.parametrize(
    "events", ["pitch,duration,position", "position", "duration", "pitch,position", "pitch,duration"]
)
@pytest.mark.parametrize("song", [songs.SONG, songs.WALTZ], ids=["4/4", "3/4"])
def test_only_the_chosen_events_change_and_it_stays_a_melody(pipe, song, events):
    result = transferred(pipe, song, events=events, keep_backing=True)
    new, old = (each.song.notes[each.melody.notes] for each in (result.output, result.source))
    backing = [
        each.song.notes[each.backing][["start", "end", "pitch"]].tolist() for each in (result.output, result.source)
    ]
    assert result.midi != song
    assert (new["end"][:-1] <= new["start"][1:]).all()
    assert new[["end", "pitch"]][-1] == old[["end", "pitch"]][-1]
    assert backing[0] == backing[1]
    assert len(analyse(result.midi).lead) == len(new)
    if "position" not in events:
        assert np.array_equal(new["start"], old["start"])
    if "pitch" not in events:
        assert set(new["pitch"]) <= set(old["pitch"])


def test_a_repeated_section_repeats_its_new_notes(pipe):
    lead = transferred(pipe).output.lead
    first, second = (lead[(lead.bar_numbers - 1) // 4 == section] for section in (2, 4))
    assert np.array_equal(first.onsets + 8 * 48, second.onsets)
    assert np.array_equal(first.pitches, second.pitches)


def test_durations_become_the_favorites(pipe):
    detached = [(start, 0.25, pitch) for start, _, pitch in songs.line([60, 62, 64, 67, 65, 64, 69, 67] * 2)]
    result = transferred(pipe, favorite=songs.song(songs.track(detached, "Melody")), events="duration")
    assert result.metrics_before["d_d"] == 0
    assert result.metrics["d_d"] > 0.55


def test_every_syllable_keeps_a_note_of_its_own(pipe):
    notes = songs.line(TUNE * 4, [1] * 12 + [4])
    words = [(start, mido.MetaMessage("lyrics", text=f"w{index} ")) for index, (start, _, _) in enumerate(notes)]
    result = transferred(pipe, songs.song(songs.track(notes, "Melody", extra=words)))
    assert not np.array_equal(result.output.lead.onsets, result.source.lead.onsets)
    assert [word.strip() for word in analyse(result.midi).words if word] == [f"w{index}" for index in range(52)]
