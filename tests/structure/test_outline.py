import io
from dataclasses import replace
from itertools import groupby

import mido
import numpy as np
import pytest

from tests import songs
from tests.structure.pop import STARTS, pop_song
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Bars, Lead
from upmt_hf.music.structure.hooks import LONGEST_COPY, find_hooks
from upmt_hf.music.structure.outline import outlined
from upmt_hf.music.words import joined
from upmt_hf.theory.metre import STEPS, bar_length
from upmt_hf.theory.timeline import Timeline


def form(lead):
    """Such as "AB*A", where a star follows the chorus."""
    return "".join(section.label + "*" * section.chorus for section in lead.sections)


def stretches(lead):
    """The start, end and role of each run of one letter: eight bars may as well be heard as twice four."""
    runs = [list(run) for _, run in groupby(lead.sections, key=lambda section: section.label)]
    return [(run[0].start, run[-1].end, run[0].chorus) for run in runs]


@pytest.mark.parametrize("late", [0, 1, 2])
def test_a_pop_songs_sections_start_on_its_true_bar_lines(late):
    song = analyse(pop_song(late))
    lead, starts = song.lead, song.grid.steps(songs.DIVISION * (np.array(STARTS) + late)).tolist()
    assert stretches(lead) == [(start, start + 32 * STEPS, index % 2 == 1) for index, start in enumerate(starts)]
    assert lead.bar_line_near(starts[1] + 7 * STEPS) == starts[1] + 8 * STEPS

    chorus, verse = find_hooks(lead, 2)
    assert (chorus.chorus, chorus.downbeat, verse.chorus, verse.notes.start) == (True, starts[1], False, 0)
    assert lead.pitches[chorus.notes].tolist() == songs.phrase("G4 A4 C5 C5 D5 E5 D5 C5 D5 B4 G4")[0]


@pytest.mark.parametrize("late", [0, 2])
def test_the_chorus_is_found_without_the_backing(late):
    song = analyse(pop_song(late, backed=False))
    assert find_hooks(song.lead)[0].downbeat == song.grid.steps(np.array(songs.DIVISION * (STARTS[1] + late)))


def test_lines_take_their_pickups_and_repeat_alike():
    lead = analyse(pop_song()).lead
    assert [len(line) for line in lead.lines] == [9, 8, 9, 7, 11, 8, 11, 7] * 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [("amazing-grace", "ABABAB"), ("ode-to-joy", "ABABB"), ("daisy-bell", "ABCDABCD"), ("ash-grove", "AABA")],
)
def test_hymns_and_folk_tunes_have_no_chorus_with_or_without_their_words(name, expected):
    lead = analyse(name).lead
    assert form(lead) == form(outlined(lead)) == expected


@pytest.mark.parametrize("late", [0, 2])
def test_a_hymns_sections_start_on_its_true_bar_lines(late):
    lead = analyse("abide-with-me").lead
    early = replace(lead.bars, starts=lead.bars.starts - late * STEPS)
    starts = [section.start for section in outlined(replace(lead, bars=early)).sections]
    assert starts == lead.bars.starts[[1, 9, 17, 25]].tolist()


def test_words_that_return_make_a_chorus():
    song = analyse("oh-susanna")
    assert form(outlined(song.lead)) == "AABAAB"
    assert form(outlined(song.lead, words=song.words)) == "AAB*AAB*"


def test_a_marker_names_the_chorus():
    file = mido.MidiFile(file=io.BytesIO(pop_song()))
    file.add_track().append(mido.MetaMessage("marker", text="Refrain 1", time=STARTS[0] * songs.DIVISION))
    assert [chorus for *_, chorus in stretches(analyse(songs.to_bytes(file)).lead)] == [True, False, True, False]


def test_a_refrain_of_32_bars_after_its_verse_is_the_chorus():
    daisy = analyse("daisy-bell").lead
    refrain = daisy[: daisy.section_notes[4].start]
    tune, lengths = songs.phrase("C4 F4 G4 | A4:2 G4 | F4 E4 D4 | C4:3 | D4 E4 F4 | G4:2 Bb4 | A4 G4 E4 | F4:3")
    raw = songs.tune(tune * 2 + refrain.pitches.tolist(), lengths * 2 + (refrain.gaps / STEPS).tolist(), metre=(3, 4))
    assert find_hooks(analyse(raw).lead)[0].notes == range(2 * len(tune), 2 * len(tune) + 10)


def test_lyrics_keep_a_line_from_breaking_a_word():
    song = analyse("clementine")
    assert [joined(song.words, line) for line in song.lead.lines[:2]] == [
        "Oh my darling, oh my darling,",
        "oh my darling, Clementine!",
    ]
    words = [""] * len(song.lead)
    words[7:9] = "dar", "ling "
    assert not outlined(song.lead, words=words).line_starts[8]


def test_a_tune_without_pauses_is_cut_every_four_bars():
    pitches = np.random.default_rng(0).choice([60, 62, 64, 65, 67], 64).tolist()
    assert [line.start for line in analyse(songs.tune(pitches)).lead.lines] == [0, 16, 32, 48]


def any_lead(seed):
    random = np.random.default_rng(seed)
    notes, metre = random.choice([1, 2, 3, 9, 40, 150]), [(4, 4), (3, 4), (6, 8), (1, 16), (17, 1)][seed % 5]
    gaps = random.choice([1, 3, 6, 12, 24, 60, 900], notes, p=[0.05, 0.2, 0.3, 0.25, 0.1, 0.08, 0.02])
    onsets = np.cumsum(gaps) - gaps + random.integers(30)
    starts = np.arange(0, onsets[-1] + 1 if seed % 7 else 1, bar_length(metre))
    pitches, steady = random.integers(60, 61 + seed % 12, notes), np.full(notes, 90)
    chords, keys, bars = (
        Timeline.constant(seed % 3 - 1),
        Timeline.constant(0),
        Bars(starts, np.tile(metre, (len(starts), 1))),
    )
    return Lead(onsets, random.integers(1, gaps + 1), pitches, steady, steady, onsets < 0, chords, keys, bars)


@pytest.mark.parametrize("seed", range(40))
def test_any_melody_has_sections_made_of_whole_lines_and_a_hook(seed):
    lead = outlined(any_lead(seed))
    edges = [edge for section in lead.sections for edge in (section.start, section.end - 0.5)]
    assert edges == sorted(edges)
    assert [note for notes in lead.section_notes for note in notes] == list(range(len(lead)))
    assert all(notes and lead.line_starts[notes.start] for notes in lead.section_notes)
    hooks = find_hooks(lead)
    assert hooks
    assert all(0 < len(hook.notes) <= LONGEST_COPY and hook.places for hook in hooks)
