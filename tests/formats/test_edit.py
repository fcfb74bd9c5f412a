import struct

import numpy as np
import pytest

from tests import songs
from tests.formats.smf_bytes import END, chunk, file_of, heard, rmid
from upmt_hf.editing.collisions import held_together, resolve
from upmt_hf.formats.midi.edit import edit, keep
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.song import NOTE
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import NOTE_FIELDS
from upmt_hf.music.notation import lead_to_midi


def new_notes(*notes):
    """Notes of the first part from (start, end, pitch)."""
    rows = np.zeros(len(notes), NOTE)
    rows["start"], rows["end"], rows["pitch"] = np.array(notes).T
    rows["velocity"] = 0x50
    return rows


def all_overlaps(*tracks):
    song = read_song(file_of(*tracks))
    return held_together(song, np.arange(len(song.notes))).tolist()


def test_a_pitch_changes_its_press_aftertouch_and_release_alone():
    template = "00 90{0}40 00 ff0502 8140 10 a0{0}20 00 b03c3c 10 90{0}00 00 3c40 10 a03c11 10 803c00" + END
    assert edit(read_song(file_of(template.format("3c"))), [0x41, 0x3C]) == file_of(template.format("41"))


def test_a_stray_release_does_not_cut_a_changed_note():
    song = read_song(file_of("00 903c40 10 803e00 10 803c00 10 803e00", "10 803e00"))
    assert edit(song, [0x3E]) == file_of("00 903e40 10 800000 10 803e00 10 803e00", "10 800000")


def test_pitches_out_of_range_are_a_bug():
    with pytest.raises(ValueError, match="0 to 127"):
        edit(read_song(file_of("00 903c40")), [128])


@pytest.mark.parametrize(
    ("shift", "before", "after"),
    [(2, "0000", "0200"), (1, "0001", "fb01"), (-5, "fd00", "fe00"), (12, "0700", "0700"), (2, "0cff", "0cff")],
)
def test_valid_key_signatures_follow_a_shift(shift, before, after):
    song = read_song(file_of(f"00 ff5902 {before} 00 903c40"))
    assert edit(song, [0x3C], key_shift=shift) == file_of(f"00 ff5902 {after} 00 903c40")


def test_removing_a_note_takes_its_aftertouch_and_keeps_running_status_right():
    song = read_song(file_of("00 b00740 00 903c40 10 3e40 00 a03c10 10 903c00 10 3e00 20 ff2f00", "00 914040 10 4000"))
    expected = file_of("00 b00740 10 903e40 20 903e00 20 ff2f00", "00 914040 10 4000")
    assert edit(song, song.notes["pitch"], removed=[0]) == expected


def test_added_notes_release_first_press_last_and_extend_the_track():
    song = read_song(file_of("10 c005 00 903c40 10 803c00" + END))
    result = edit(song, [0x3C], added=new_notes((0x20, 0x40, 0x3C), (0, 0x10, 0x3C)))
    assert result == file_of("00 903c50 10 803c00 00 c005 00 903c40 10 803c00 00 903c50 20 803c00" + END)


@pytest.mark.parametrize("end", [0x40, 0x400])
def test_containers_and_unknown_chunks_survive_a_new_length(end):
    def wrapped(raw):
        return rmid(raw[:14] + chunk(b"XFIH", b"odd") + raw[14:], after=b"LIST" + struct.pack("<I", 4) + b"INFO")

    plain = file_of("00 903c40 10 803c00" + END)
    results = [edit(read_song(raw), [0x3C], added=new_notes((0x20, end, 0x40))) for raw in (plain, wrapped(plain))]
    assert results[1] == wrapped(results[0])


def test_keep_leaves_the_melody_and_every_other_event():
    source = analyse(songs.SONG)
    conductor, melody, piano = heard(songs.SONG)
    rest = [event for event in piano if event[1][0] >= 0xA0]
    assert heard(keep(source.song, source.melody.notes)) == [conductor, melody, rest]


def test_overlap_goes_by_event_order():
    assert all_overlaps("00 903c40 10 803c00 00 903e40 10 803e00") == []
    assert all_overlaps("00 903c40 10 903e40 00 803c00 10 803e00") == [[0, 1], [1, 0]]
    assert all_overlaps("00 903c40 10 903c40 10 803c00 10 803c00") == []
    assert all_overlaps("00 903c40 ff00 903e40 10 803e00") == [[0, 1], [1, 0]]


def test_tracks_share_keys_only_on_one_port_and_channel():
    held = "00 903c40 20 803c00"
    assert all_overlaps(held, "10 903e40 20 803e00") == [[0, 1], [1, 0]]
    assert all_overlaps(held, "10 913e40 20 813e00") == []
    assert all_overlaps(held, "00 ff210101 10 903e40 20 803e00") == []


def test_resolve_moves_the_changed_note_by_an_octave_towards_where_it_was():
    song = read_song(songs.song(songs.track([(0, 4, 60), (1, 1, 67), (2, 1, 55), (5, 1, 67)])))
    assert resolve(song, [60, 60, 60, 60]).tolist() == [60, 72, 48, 60]


@pytest.mark.parametrize(("new", "resolved"), [([62, 62, 60], [62, 61, 60]), ([65, 65, 64], [65, 66, 64])])
def test_a_grace_note_gives_way_and_stays_a_step_above_its_note(new, resolved):
    song = read_song(songs.song(songs.track([(0, 1, 70), (0.9, 0.1, 65), (1, 1, 63)])))
    assert resolve(song, new, owners=np.array([0, 2, 2])).tolist() == resolved


def test_resolve_copes_with_every_key_down():
    song = read_song(songs.song(songs.track([(0, 1, pitch) for pitch in range(128)] + [(0, 1, 60)])))
    before = song.notes["pitch"]
    after = resolve(song, np.maximum(before - 1, 0) + (np.arange(129) == 61) * 9)
    assert np.not_equal(*after[held_together(song, np.arange(129)).T]).all()


@pytest.mark.parametrize("raw", [songs.FAVORITE, songs.WALTZ], ids=["4/4", "3/4"])
def test_a_lead_written_out_reads_back_the_same(raw):
    lead = analyse(raw).lead
    written = lead_to_midi(lead)
    again = analyse(written, key=lead.key).lead
    assert all(np.array_equal(getattr(lead, f), getattr(again, f)) for f in NOTE_FIELDS if f != "chords")
    assert np.array_equal(lead.bar_numbers, again.bar_numbers)
    assert bytes([0xFF, 0x59, 2, 0, lead.key >= 12]) in [data for _, data in heard(written)[0]]


def test_a_lead_written_out_keeps_bars_that_are_cut_short():
    changes = [songs.signature(*change) for change in [(6.5, (4, 4)), (10.5, (6, 8))]]
    lead = analyse(songs.song(songs.track(songs.line([60, 64, 62, 67, 65] * 4), "Melody", extra=changes))).lead
    assert np.array_equal(analyse(lead_to_midi(lead)).lead.bars.starts, lead.bars.starts)
