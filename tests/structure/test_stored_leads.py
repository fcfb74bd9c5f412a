import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.structure.pop import pop_song
from upmt_hf.errors import ProfileError
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import find_hooks
from upmt_hf.profile.leads import StoredLead
from upmt_hf.profile.profile import PROFILE, Profile

FORMAT_1 = Path(__file__).parents[1] / "profile-format-1"
PER_NOTE = ("onsets", "durations", "pitches", "velocities", "tempos", "chords", "keys")


def with_favorite(folder, **fields):
    stored = json.loads((folder / PROFILE).read_text())
    stored["favorites"][0] |= fields
    (folder / PROFILE).write_text(json.dumps(stored))
    return folder


def in_format_1(lead, tmp_path):
    bars = {"bar_starts": lead.bars.starts.tolist(), "bar_metres": lead.bars.metres.tolist()}
    notes = {name: getattr(lead, name).tolist() for name in PER_NOTE}
    return with_favorite(shutil.copytree(FORMAT_1, tmp_path / "old"), **bars, **notes)


def test_format_2_keeps_the_whole_lead_and_no_words(tmp_path):
    lead = analyse("oh-susanna").lead
    Profile([lead]).save_pretrained(tmp_path)
    (again,) = Profile.from_pretrained(tmp_path).favorites
    assert (again.harmony, again.tonality) == (lead.harmony, lead.tonality)
    assert (again.lines, again.sections) == (lead.lines, lead.sections)
    assert again.seconds(lead.onsets).tolist() == lead.seconds(lead.onsets).tolist()
    assert not any(word in path.read_text().lower() for path in tmp_path.iterdir() for word in ("susanna", "banjo"))


def test_format_1_keeps_its_notes_and_events_and_gains_a_form(tmp_path):
    lead = analyse(pop_song()).lead
    profile = Profile.from_pretrained(in_format_1(lead, tmp_path))
    (migrated,) = profile.favorites
    assert all(np.array_equal(getattr(migrated, name), getattr(lead, name)) for name in PER_NOTE)
    assert (migrated.lines, find_hooks(migrated)[0]) == (lead.lines, find_hooks(lead)[0])
    assert migrated.seconds(lead.onsets) == pytest.approx(lead.seconds(lead.onsets), abs=0.01)

    profile.save_pretrained(tmp_path / "new")
    again = Profile.from_pretrained(tmp_path / "new")
    assert json.loads((tmp_path / "new" / PROFILE).read_text())["format"] == 2
    assert StoredLead.fields_of(again.favorites[0]) == StoredLead.fields_of(migrated)
    assert again.recipe.events == ("pitch", "duration")


def test_format_1_opens_with_a_single_note(tmp_path):
    (lead,) = Profile.from_pretrained(in_format_1(analyse(pop_song()).lead[:1], tmp_path)).favorites
    assert find_hooks(lead)[0].notes == range(1)


def section(start, end):
    return {"start": start, "end": end, "label": "A", "chorus": False}


@pytest.mark.parametrize(
    "damage",
    [
        {"lines": [0, 10_000]},
        {"lines": [5, 5]},
        {"harmony": []},
        {"tonality": [[9, 0], [3, 1]]},
        {"bar_seconds": [0.0]},
        {"sections": [section(0, 500), section(400, 800)]},
        {"sections": [section(0, 10) | {"label": "Chorus"}]},
    ],
)
def test_a_form_that_does_not_fit_is_refused(tmp_path, damage):
    Profile([analyse(pop_song()).lead]).save_pretrained(tmp_path)
    with pytest.raises(ProfileError, match=r"^[^\n]*damaged[^\n]*$"):
        Profile.from_pretrained(with_favorite(tmp_path, **damage))


@pytest.mark.parametrize(
    "edit", [{"sections": []}, {"lines": []}, {"sections": [section(0, 1), section(10**6, 10**6 + 1)]}]
)
def test_a_form_that_was_edited_still_gives_a_hook(tmp_path, edit):
    Profile([analyse(pop_song()).lead]).save_pretrained(tmp_path)
    (lead,) = Profile.from_pretrained(with_favorite(tmp_path, **edit)).favorites
    assert len(find_hooks(lead)[0].notes) >= 8
