"""Whether a song has a chorus, and which of its sections that is."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import SHORTEST_HOOK, pattern_places
from upmt_hf.theory.metre import bar_length

_OPENING_SYLLABLES = 8
_FAR_APART = 64  # notes; a nearer repeat lies within one section
_BEST_OF = 2  # sections of a letter whose chances count
_SAME_WORDS = 0.7  # the share of a letter's sections that must open with the same words
_LEAST_SHARE = 0.25  # of the notes, for a chorus outside pop
_VERSE_BARS, _REFRAIN_BARS = 16, 32  # the least, and the usual, in the songs of around 1900


def find_chorus(
    lead: Lead, chances: np.ndarray, is_pop: bool, words: Sequence[str] = (), marks: Sequence[int] = ()
) -> str | None:
    """The chorus's letter, or None. Markers decide first, then words that return, then the music.

    Args:
        lead: A melody with lines and sections.
        chances: For each section, how much it sounds like a chorus.
        is_pop: Whether it sounds like a pop song, in which a chorus is the rule.
        words: The syllable of each note, if there are lyrics.
        marks: The steps of markers that name a chorus.
    """
    letters = "".join(section.label for section in lead.sections)
    if len(set(letters)) < 2:
        return None
    if marks:
        return min(lead.sections, key=lambda section: abs(section.start - marks[0])).label

    def likeliest(choices: list[str]) -> str | None:
        totals = {each: np.sort(chances[np.array(list(letters)) == each])[-_BEST_OF:].sum() for each in choices}
        return max(totals, key=totals.__getitem__, default=None)

    returning = _returning(lead, letters)
    same_words = _keep_their_words(lead, words)
    if len(set(same_words.values())) > 1:
        return likeliest([letter for letter, same in same_words.items() if same])
    if is_pop:
        return likeliest(returning)
    if refrain := _closing_refrain(lead, letters):
        return refrain

    best = likeliest(returning)
    all_verses = bool(same_words) and not any(same_words.values())
    return best if best and not all_verses and _answers_the_verse(lead, letters, best) else None


def _returning(lead: Lead, letters: str) -> list[str]:
    """The letters that come again, or whose first notes do."""
    patterns = pattern_places(lead.pitches, SHORTEST_HOOK)
    recurs = {place for places in patterns.values() if places[-1] - places[0] > _FAR_APART for place in places}
    opened = zip(letters, lead.section_notes, strict=True)
    return sorted({letter for letter, notes in opened if letters.count(letter) > 1 or notes.start in recurs})


def _answers_the_verse(lead: Lead, letters: str, letter: str) -> bool:
    """Whether a letter takes turns with the opening and lies above it, in a song that is not one tune over and over."""
    notes = np.repeat(list(letters), [len(each) for each in lead.section_notes])
    takes_turns = letters[0] in letters[letters.index(letter) : letters.rindex(letter)]
    is_strophic = letters in (letters + letters)[1:-1]
    is_higher = lead.pitches[notes == letter].mean() > lead.pitches[notes == letters[0]].mean()
    return takes_turns and is_higher and not is_strophic and (notes == letter).mean() >= _LEAST_SHARE


def _keep_their_words(lead: Lead, words: Sequence[str]) -> dict[str, bool]:
    """For each letter that is sung more than once, whether it starts a sentence, and the same one each time."""
    openings = defaultdict(list)
    for section, notes in zip(lead.sections, lead.section_notes, strict=True):
        syllables = [syllable for syllable in words[notes.start : notes.stop] if syllable][:_OPENING_SYLLABLES]
        before = "".join(words[max(notes.start - _OPENING_SYLLABLES, 0) : notes.start]).rstrip()
        if syllables and not before.endswith(","):
            openings[section.label].append("".join(filter(str.isalpha, "".join(syllables).casefold())))
    return {
        letter: max(Counter(texts).values()) >= _SAME_WORDS * len(texts)
        for letter, texts in openings.items()
        if len(texts) > 1
    }


def _closing_refrain(lead: Lead, letters: str) -> str | None:
    """The letter that opens 32 closing bars of new music after a verse, as "Daisy, Daisy" does."""
    starts = np.array([section.start for section in lead.sections])
    bars = (starts - starts[0]) / bar_length(lead.metre)
    total = (lead.sections[-1].end - starts[0]) / bar_length(lead.metre)
    opening = int(np.abs(total - bars - _REFRAIN_BARS).argmin())
    verse, refrain = letters[:opening], letters[opening:]
    is_square = (bars % 8 == 0).all() and abs(total - bars[opening] - _REFRAIN_BARS) <= 2
    is_verse = bars[opening] >= _VERSE_BARS and len(set(verse)) < len(verse)
    return refrain[0] if is_square and is_verse and refrain[0] not in verse and verse[0] not in refrain else None
