"""The page's words for songs, lines and messages, as plain text."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from miditok.constants import MIDI_INSTRUMENTS

from upmt_hf.app.state import Settings
from upmt_hf.editing.changes import Change
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead, Section
from upmt_hf.summary import Line, listed
from upmt_hf.theory.keys import key_name

EVENTS = {"pitch": "Pitch", "duration": "Note lengths", "position": "Timing"}
PAPER_METRICS = {f"ps{p}": f"PS, p = {p}: runs of {p} intervals found in the favorite" for p in range(2, 6)} | {
    "d_p": "D_P: overlap of pitch classes with the favorite",
    "d_n": "D_N: overlap of notes",
    "d_d": "D_D: overlap of note lengths",
    "d_ioi": "D_IOI: overlap of gaps between notes",
}
# What the package's messages call an option, and the label of its control.
_CONTROLS = {
    "bars": "Bars to rewrite",
    "calm": "Calm",
    "events": "What to transfer",
    "hook": "Another passage to quote",
    "instant": "Instant",
    "keep-backing": "Never change the accompaniment",
    "key": "Key",
    "method": "Method",
    "range": "Singer's range",
    "seed": "Seed",
    "strength": "Strength",
    "tempo": "Tempo",
    "track": "Melody",
    "transpose": "Transpose",
}
_FOLDED = ("range", "bars", "hook", "key", "method", "seed", "events", "keep_backing", "instant")
_OPTION = "|".join(_CONTROLS)
# Patterns of advice that is meant for a command line or a program, and what to do here.
_PAGE_WORDS = {
    "hook and quotes both say what to quote: use one of them": "untick the hooks, or empty “Another passage to quote”",
    r"add #\S+ to the file's name": "save it as a file of its own",
    "this profile has several": "there are several here",
    "`hf auth login`": "enter yours in the box",
    "publish with --public": "tick “Push it as public”",
    "`upmt inspect`": "the Melody menu",
    "'pitch'": "Pitch",
    "'position'": "Timing",
    "among the events": "under “What to transfer”",
}
_ORIGINS = {"midi": "", "score": "Read from a score. ", "recording": "Heard in a recording. "}
_LONGEST_NAME = 40  # characters of a part's name


def plain(message: str) -> str:
    """A message of the package's, with the page's controls in place of options and commands."""
    for words, ours in _PAGE_WORDS.items():
        message = re.sub(words, ours, message)
    option = rf"(?:^|--)({_OPTION})(?=[ :,;)]|$)"
    message = re.sub(option, lambda found: f"“{_CONTROLS[found[1]]}”", message)
    names_a_file = re.match(r"[^:]*[./][^:]*: ", message)
    message = message if names_a_file else message[:1].upper() + message[1:]
    return message if message.endswith((".", "?")) else f"{message}."


def unusual(settings: Settings) -> str:
    """Which of the settings in the fold are not at their defaults."""
    changed = [name for name in _FOLDED if getattr(settings, name) != Settings.model_fields[name].default]
    return "Changed: " * bool(changed) + ", ".join(_CONTROLS[name.replace("_", "-")] for name in changed)


def about(lead: Lead, origin: str = "midi") -> str:
    """A tune's key, metre, tempo and length."""
    count, unit = lead.bars.metres[lead.bars.index(lead.onsets[0])]
    tempo = f"{np.median(lead.tempos):.0f} beats a minute"
    return f"{_ORIGINS[origin]}{_key(lead.key)}, {count}/{unit}, {tempo}, {len(lead):,} melody notes."


def transpositions(found: Analysis | None) -> list[tuple[int, str]]:
    """Semitones up to an octave either way, from the highest, each labelled with the key that it gives the song."""
    labels = {shift: f"{shift:+}".replace("-", "\u2212") if shift else "0" for shift in range(12, -13, -1)}
    if not found:
        return list(labels.items())
    mode, tonic = divmod(found.lead.key, 12)
    return [(shift, f"{label}: {_key(12 * mode + (tonic + shift) % 12)}") for shift, label in labels.items()]


def part_choices(song: Song, found: Analysis | None) -> list[tuple[int, str]]:
    """Numbers and labels of the parts that could be the melody, after 0 for the one that was `found`."""
    counts = np.bincount(song.notes["part"][song.pitched], minlength=len(song.parts))
    automatic = f"Automatic: {part_name(song, found.melody.part)}" if found else "Automatic"
    parts = [
        (i + 1, f"Part {i + 1}: {part_name(song, i)}, {counts[i]:,} notes") for i in np.flatnonzero(counts).tolist()
    ]
    return [(0, automatic), *parts]


def part_name(song: Song, index: int) -> str:
    """What the file calls a part, and its instrument."""
    part = song.parts[index]
    name, instrument = part.name[:_LONGEST_NAME].strip(), MIDI_INSTRUMENTS[part.program]["name"]
    return instrument if name.lower() in ("", instrument.lower()) else f"{name} ({instrument})"


def role(line: Line, titles: Sequence[str]) -> str:
    """What a line has become. `titles` are the favorites'."""
    if line.role == "quote" and line.favorite is not None:
        return f"Quotes {titles[line.favorite]}"
    return "The song's own" if line.role == "keep" else "Newly written"


def section(found: Section | None) -> str:
    """A section's letter, or that it is the chorus."""
    return "" if found is None else "chorus" if found.chorus else f"section {found.label}"


def sung(syllables: Iterable[str]) -> str:
    """Syllables as words."""
    return " ".join("".join(syllables).replace("-", "").split())


def changed_parts(song: Song, changes: Sequence[Change]) -> str:
    """The parts that have new notes."""
    names = [part_name(song, part) for part in dict.fromkeys(change.part for change in changes)]
    return f"Parts that changed: {listed(names)}." if names else "No part has new notes."


def _key(key: int) -> str:
    tonic, mode = key_name(key).split()
    return f"{tonic.replace('b', '♭').replace('#', '♯')} {mode}"
