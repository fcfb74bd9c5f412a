import json

from tests import songs
from tests.structure.pop import STARTS, pop_song
from upmt_hf.cli.inspection import inspection
from upmt_hf.music.analysis import analyse


def printed(capsys, source, **options):
    inspection(analyse(source), **{"json": False} | options)
    return capsys.readouterr().out


def test_the_form_is_shown_with_its_bars(capsys):
    form = "Form: intro 1-4, A 5-12, B (chorus) 13-20, interlude 21-24, A 25-32, B (chorus) 33-40, ending 41-44"
    assert form in printed(capsys, pop_song())


def test_a_hook_is_shown_with_its_words(capsys):
    assert '"Amazing grace, how sweet the sound"' in printed(capsys, "amazing-grace")


def test_times_count_from_the_start_of_the_file(capsys):
    found = json.loads(printed(capsys, pop_song(late=2), json=True))
    assert [section["start"] for section in found["sections"]] == [start + 2 for start in STARTS]
    assert found["sections"][1] == {"start": 50, "end": 82, "label": "B", "chorus": True}
    assert found["hooks"][0]["start"] == 49


def test_no_key_changes_to_itself(capsys):
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60]
    raw = songs.tune(line * 3 + [pitch + 3 for pitch in line] * 4, chords="C F G C " * 3 + "Eb Ab Bb Eb " * 4)
    assert "Key: Eb major for the most part; C major from bar 1; Eb major from bar 13\n" in printed(capsys, raw)
