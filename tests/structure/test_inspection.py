import json

from tests import songs
from tests.structure.pop import STARTS, pop_song
from upmt_hf.cli.inspection import inspection
from upmt_hf.music.analysis import analyse


def printed(capsys, source, **options):
    inspection(analyse(source), **{"json": False} | options)
    return capsys.readouterr().out


def test_the_form_is_shown_with_its_bars(capsys):
    verse = "A 2-9, A 10-17, B (chorus) 18-25"
    assert f"Form: intro 1, {verse}, A 26-33, A 34-41, B (chorus) 42-49, ending 50\n" in printed(capsys, "oh-susanna")
    assert "interlude 21-24" in printed(capsys, pop_song())


def test_a_hook_is_shown_with_its_words(capsys):
    assert '"Amazing grace, how sweet the sound"' in printed(capsys, "amazing-grace")


def test_times_count_from_the_start_of_the_file(capsys):
    found = json.loads(printed(capsys, pop_song(late=2), json=True))
    assert {section["start"] for section in found["sections"]} >= {start + 2 for start in STARTS}
    assert found["sections"][0] == {"start": 18, "end": 50, "label": "A", "chorus": False}
    assert found["hooks"][0]["start"] == 49


def test_no_key_changes_to_itself(capsys):
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60]
    raw = songs.tune(line * 3 + [pitch + 3 for pitch in line] * 4, chords="C F G C " * 3 + "Eb Ab Bb Eb " * 4)
    assert "Key: Eb major for the most part; C major from bar 1; Eb major from bar 13\n" in printed(capsys, raw)
