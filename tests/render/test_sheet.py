from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from upmt_hf.errors import UPMTError
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Bars, Section
from upmt_hf.render import sheet
from upmt_hf.render.sheet import Bracket, LeadSheet
from upmt_hf.render.sheet.measures import PLAIN_VALUES, lay_measures
from upmt_hf.theory.timeline import Timeline

MORE = "| C E G c | B G D F | E C G, D | C4 |]"  # enough notes to be a tune
NAME = '</text><script>#read("x") & $y$'


def tune(music, header="M:4/4\nK:C"):
    return analyse(f"X:1\nL:1/4\n{header}\n{music}\n".encode())


def written(analysis, **names):
    return ElementTree.fromstring(LeadSheet(analysis, **names).musicxml())


def values(measure):
    """Such as "quarter. eighth~ r:half"."""
    return " ".join(
        "r:" * len(note.findall("rest"))
        + note.findtext("type")
        + "." * len(note.findall("dot"))
        + "/3" * len(note.findall("time-modification"))
        + "~" * len(note.findall("tie[@type='start']"))
        for note in measure.iter("note")
    )


def with_rhythm(onsets, durations, metre):
    """A lead with any rhythm, in steps."""
    lead = analyse("clementine").lead[: len(onsets)]
    length = 48 * metre[0] // metre[1]
    starts = np.arange(0, onsets[-1] + durations[-1] + 2 * length, length)
    bars = Bars(starts, np.tile(metre, (len(starts), 1)))
    return replace(lead, onsets=np.array(onsets), durations=np.array(durations), bars=bars)


@pytest.mark.parametrize("name", ["amazing-grace", "silent-night", "greensleeves", "happy-birthday"])
def test_our_own_musicxml_reads_back_as_the_same_song(name):
    first = analyse(name)
    again = analyse(LeadSheet(first, "Title").mxl())
    assert again.lead.pitches.tolist() == first.lead.pitches.tolist()
    assert again.lead.onsets.tolist() == first.lead.onsets.tolist()
    assert again.lead.tempos.tolist() == first.lead.tempos.tolist()
    assert (again.song.syllables, again.song.title) == (first.song.syllables, "Title")
    assert again.song.chord_symbols == first.song.chord_symbols


@pytest.mark.parametrize(
    ("metre", "bar", "expected"),
    [
        ("4/4", "C3/2 D E3/2", "quarter. eighth~ eighth quarter."),
        ("4/4", "C D2 E", "quarter half quarter"),
        ("4/4", "z3 (3C/D/E/", "r:half r:quarter eighth/3 eighth/3 eighth/3"),
        ("4/4", "(3CDE F2", "quarter/3 quarter/3 quarter/3 half"),
        ("3/4", "C D3/2 E/", "quarter quarter. eighth"),
        ("6/8", "C D E", "quarter eighth~ eighth quarter"),
        ("6/8", "z2 z/ D/", "r:quarter. r:eighth r:eighth eighth"),
    ],
)
def test_note_values_show_the_beat(metre, bar, expected):
    around = "| C E G c " if metre == "4/4" else "| C G c "
    score = written(tune(f"{around}| {bar} {around * 4}", f"M:{metre}\nK:C"))
    assert values(score.find("part/measure[2]")) == expected


def test_a_played_rhythm_is_written_plainly():
    lead = with_rhythm([1, 11, 18, 25, 48, 73], [7, 5, 4, 17, 22, 5], (4, 4))
    first, second = ([(f.end - f.start) / 48 for f in measure.figures] for measure in lay_measures(lead))
    assert (first, second) == ([1, 0.5, 0.5, 1.5, 0.5], [2, 0.5, 0.5, 1])


@pytest.mark.parametrize("metre", [(4, 4), (3, 4), (2, 2), (3, 2), (5, 4), (6, 8), (9, 8), (12, 8), (7, 8), (5, 16)])
def test_any_rhythm_fills_its_bars_with_real_values_and_keeps_every_note(metre):
    rng = np.random.default_rng(metre)
    for longest in (3, 8, 60):
        gaps = rng.integers(1, longest, 80)
        lead = with_rhythm(np.cumsum(gaps) - gaps, rng.integers(1, gaps + 1), metre)
        struck = []
        for measure in lay_measures(lead):
            figures = measure.figures
            assert [0, *(f.end for f in figures)] == [*(f.start for f in figures), 192 * metre[0] // metre[1]]
            assert all(f.value in (f.undotted, f.undotted * 3 / 2) and f.undotted in PLAIN_VALUES for f in figures)
            struck += [(measure.start + f.start) / 4 for f in figures if f.note is not None and not f.tied_from]
        assert struck == pytest.approx(lead.onsets, abs=3)


def test_notes_are_spelled_for_key_chord_and_direction_with_the_signs_they_need():
    analysis = tune('"Gm"G B ^c d | "D7"^F F A _A | "Gm"G F B d | B A G D | G4', "M:4/4\nK:Gm")
    analysis = replace(analysis, lead=replace(analysis.lead, tonality=Timeline.constant(19)))
    score = written(analysis)
    notes = [(n.findtext("pitch/step"), n.findtext("accidental")) for n in score.iter("note")][:10]
    assert score.findtext(".//fifths") == "-2"
    assert "".join(step for step, _ in notes) == "GBCDFFAAGF"
    assert {i: sign for i, (_, sign) in enumerate(notes) if sign} == {2: "sharp", 4: "sharp", 7: "flat", 9: "natural"}


def test_pickup_sections_rich_chords_and_brackets():
    analysis = tune('G, | "C6/9"C2 "F#m7b5/A"D2 | "G7(b9)"E4- | E4 ' + MORE)
    sections = (Section(48, 192, "A"), Section(192, 384, "B", chorus=True))
    analysis = replace(analysis, lead=replace(analysis.lead, sections=sections))
    score = written(analysis, brackets=[Bracket(range(1, 4), "Quote")])

    def bars_with(path):
        return [int(measure.get("number")) for measure in score.iter("measure") if measure.find(path) is not None]

    assert values(score.find("part/measure[@implicit='yes']")) == "quarter"
    assert [mark.text for mark in score.iter("rehearsal")] == ["A", "B (chorus)"]
    assert (bars_with(".//rehearsal"), bars_with(".//words"), bars_with(".//bracket")) == ([1, 4], [1], [1, 3])
    symbols = [text for _, text in read_song(ElementTree.tostring(score)).chord_symbols]
    assert symbols == ["C6/9", "F#m7b5/A", "G7(b9)"]


def test_names_stay_text_in_every_form():
    named = LeadSheet(analyse("clementine"), NAME + "\0", NAME, [Bracket(range(8), NAME)])
    assert ElementTree.fromstring(named.musicxml()).findtext("work/work-title") == NAME
    picture = ElementTree.fromstring(named.svg())
    assert list(picture.itertext()).count(NAME) == 3
    assert not [element for element in picture.iter() if "script" in element.tag]
    assert not [letter for letter in "".join(picture.itertext()) if "\ue000" <= letter <= "\uf8ff"]  # no font needed
    assert named.pdf().startswith(b"%PDF")
    assert named.png().startswith(b"\x89PNG")


def test_chord_symbols_clear_a_label_that_a_high_note_lifts():
    song = tune('"Am"A3 | A2 G | "C"c2- c/c/ | c2 e | "G"d2- d/c/ | "F"a3- | a z G | "C"c2 e | d3 |]', "M:3/4\nK:C")
    picture = ElementTree.fromstring(LeadSheet(song, brackets=[Bracket(range(2, 10), "Auld Lang Syne")]).svg())
    label, chord = (picture.find(f".//*[@class='{kind}']/{{*}}text") for kind in ("dir", "harm"))
    assert float(label.get("y")) - float(chord.get("y")) > 300  # a line of text, in hundredths of a millimetre


def test_an_engraver_that_dies_does_not_take_us_with_it(tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text("import os; os._exit(139)")
    monkeypatch.setattr(sheet, "_ENGRAVER", tmp_path / "dying.py")
    with pytest.raises(UPMTError, match="could not be engraved"):
        LeadSheet(analyse("clementine")).pdf()
