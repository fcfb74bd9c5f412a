"""Whether a song has a chorus, and which of its sections that is."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.theory.metre import bar_length

_OPENING_SYLLABLES = 8
_LONGEST_VERSE = 40  # bars; a tune that is no longer, however often it is sung, is known by its first line


def find_chorus(lead: Lead, chances: np.ndarray, words: Sequence[str] = (), marks: Sequence[int] = ()) -> str | None:
    """The chorus's letter, or None. Markers decide first, then words that return, then the music.

    Args:
        lead: A melody with lines and sections.
        chances: For each section, how much it sounds like a chorus.
        words: The syllable of each note, if there are lyrics.
        marks: The steps of markers that name a chorus.
    """
    by_letter = defaultdict(list)
    for index, section in enumerate(lead.sections):
        by_letter[section.label].append(index)
    if len(by_letter) < 2:
        return None
    if marks:
        return min(lead.sections, key=lambda section: abs(section.start - marks[0])).label

    returning = [letter for letter, sections in by_letter.items() if len(sections) > 1]
    texts = {letter: [_opening(lead, words, index) for index in by_letter[letter]] for letter in returning}
    sung = [letter for letter in returning if all(texts[letter])]
    refrains = [letter for letter in sung if 2 * max(Counter(texts[letter]).values()) > len(texts[letter])]
    if len(sung) > len(refrains) > 0:
        returning = refrains
    elif _is_one_verse(lead):
        return None
    return max(returning, key=lambda letter: chances[by_letter[letter]].mean(), default=None)


def _opening(lead: Lead, words: Sequence[str], section: int) -> str:
    notes = lead.section_notes[section]
    syllables = [syllable for syllable in words[notes.start : notes.stop] if syllable][:_OPENING_SYLLABLES]
    return "".join(filter(str.isalpha, "".join(syllables).casefold()))


def _is_one_verse(lead: Lead) -> bool:
    """Whether the song is one short tune, sung once or several times over."""
    letters = [section.label for section in lead.sections]
    bars = np.cumsum([section.end - section.start for section in lead.sections]) / bar_length(lead.metre)
    periods = range(1, np.searchsorted(bars, _LONGEST_VERSE, side="right") + 1)
    return any(letters == letters[:period] * (len(letters) // period) for period in periods)
