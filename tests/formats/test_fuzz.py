"""Seeded property tests of reading and editing."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests import songs
from tests.formats.smf_bytes import END, file_of, heard, rmid
from upmt_hf.editing.collisions import resolve
from upmt_hf.errors import UPMTError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
seeds = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def damaged(draw):
    raw = bytearray(draw(st.sampled_from([songs.WALTZ, rmid(songs.WALTZ), songs.WALTZ[:22]])))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, 80) | st.integers(0, len(raw)))
        raw[at : at + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(raw)


def random_track(rng, keys, longest):
    """Valid events with no musical sense: stacked notes, stray releases, odd metres and tempos."""
    events = []
    for _ in range(rng.integers(1, 80)):
        channel, key = rng.integers(2), rng.choice(keys)
        choices = [
            bytes([0x90 | channel, key, 64]),
            bytes([0x80 | channel, key, 0]),
            bytes([0xA0 | channel, key, 5]),
            smf.meta(smf.TEMPO, rng.bytes(3)),
            smf.meta(smf.METRE, bytes([rng.integers(14), rng.integers(7), 24, 8])),
        ]
        events.append(
            smf.quantity(int(rng.integers(2) * rng.integers(longest)))
            + choices[rng.choice(5, p=[0.46, 0.42, 0.08, 0.02, 0.02])]
        )
    return b"".join(events).hex() + END


def analyses_or_refuses(raw, **options):
    try:
        song = read_song(raw)
        assert edit(song, song.notes["pitch"]) == raw
        lead = analyse(song, **options).lead
    except UPMTError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert (np.diff(lead.onsets) > 0).all() and (np.diff(lead.bars.starts) > 0).all()
        assert lead.bars.starts[0] == 0 <= lead.onsets[0]


def sounding(raw):
    """By mido: each note's [start, end or None] in order of track and press, and the pairs that share a key."""
    events = [(tick, track, *data) for track, found in enumerate(heard(raw)) for tick, data in found if data[0] < 0xA0]
    notes, held, shared = {}, [], set()
    for number, (tick, track, status, key, _) in sorted(enumerate(events), key=lambda event: event[1][0]):
        rivals = [other for other in held if other[2:] == (status & 0x0F, key)]
        if status >= 0x90:
            shared |= {(other[0], number) for other in rivals}
            held.append((number, track, status & 0x0F, key))
            notes[number] = [tick, None]
        elif own := [other for other in rivals if other[1] == track]:
            held.remove(own[0])
            notes[own[0][0]][1] = tick
    return notes, shared


@seeded
@given(st.binary(max_size=64) | damaged())
def test_any_bytes_give_an_analysis_or_a_refusal(raw):
    analyses_or_refuses(raw)


@settings(seeded, max_examples=80)
@given(
    seeds,
    st.sampled_from([1, 7, 96, 480, 32767, -25 * 256 + 40, -29 * 256 + 4]),
    st.sampled_from([None, (6, 8), (5, 16), (3, 2)]),
)
def test_senseless_events_give_an_analysis_or_a_refusal(rng, division, metre):
    longest = max(2, int(rng.choice([0.1, 1, 3]) * min(abs(division), 5000)))
    analyses_or_refuses(
        file_of(*(random_track(rng, range(128), longest) for _ in range(3)), division=division), metre=metre
    )


@seeded
@given(seeds)
def test_resolved_pitches_keep_every_length_and_share_no_new_key(rng):
    rows = rng.integers([0, 0, 1, 60], [2, 400, 40, 66], (20, 4)).tolist()
    whole = [event for channel, at, length, key in rows for event in smf.note(channel, at, at + length, key, 64)]
    raw = file_of(random_track(rng, range(60, 66), 20), smf.track_chunk(sorted(whole))[8:].hex())
    assume(sounding(raw)[0])
    song = read_song(raw)
    result = edit(song, resolve(song, rng.integers(60, 66, len(song.notes))))
    (notes, shared), (new_notes, new_shared) = sounding(raw), sounding(result)
    assert new_notes == notes and new_shared <= shared


@seeded
@given(seeds)
def test_removing_notes_keeps_the_others_and_every_other_event(rng):
    raw = file_of(random_track(rng, range(60, 66), 200))
    assume(len(sounding(raw)[0]) > 1)
    song = read_song(raw)
    removed = rng.permutation(len(song.notes))[: len(song.notes) // 2]
    result = edit(song, song.notes["pitch"], removed=removed)
    left = [
        (start, end if off >= 0 else None)
        for start, end, off in np.delete(song.notes, removed)[["start", "end", "off"]].tolist()
    ]
    assert Counter(map(tuple, sounding(result)[0].values())) == Counter(left)
    assert [e for e in heard(result)[0] if e[1][0] == 0xFF] == [e for e in heard(raw)[0] if e[1][0] == 0xFF]
