"""The order in which a score's bars are played: repeats, endings, da capo, dal segno and coda."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from upmt_hf.formats.score.written import Bar, Sign, check_size
from upmt_hf.formats.song import MAX_BARS

_MOST_PASSES = 99
# What each sign is called in words. The first that matches counts, so that "D.C. al Fine" is no "Fine".
_WORDS: dict[Sign, str] = {
    "da capo": r"D\.? ?C\b|da ?capo",
    "dal segno": r"D\.? ?S\b|dal ?segno",
    "fine": r"fine\W*$",
    "coda": r"(to|al|da)? ?coda\W*$",
    "segno": r"segno$",
}


class _Malformed(Exception):
    """The signs contradict each other."""


class _Strain(NamedTuple):
    """Bars that are played once for each of their endings, which may be empty."""

    body: range
    endings: list[range]


def sign_in(words: str) -> set[Sign]:
    """The sign that a direction such as "D.S. al Coda" stands for, if any."""
    return set([sign for sign, pattern in _WORDS.items() if re.match(pattern, words.strip(), re.IGNORECASE)][:1])


def passes_in(numbers: str) -> tuple[int, ...]:
    """The passes of an ending that is marked "1", "1, 2" or "1-3"."""
    spans = re.findall(r"(\d\d?)(?:\s*-\s*(\d\d?))?", numbers[:_MOST_PASSES])
    return tuple(number for first, last in spans for number in range(int(first), int(last or first) + 1))


def unfold(bars: list[Bar]) -> list[int] | None:
    """The index of each bar as it is played, or None if the signs are malformed."""
    try:
        strains = list(_strains(bars))
        check_size(sum(len(body) + len(ending) for body, endings in strains for ending in endings), MAX_BARS, "bars")
        repeated = [bar for body, endings in strains for ending in endings for bar in (*body, *ending)]
        unrepeated = [bar for body, endings in strains for bar in (*body, *endings[-1])]
        return _with_jump(bars, repeated, unrepeated)
    except _Malformed:
        return None


def _strains(bars: list[Bar]) -> Iterator[_Strain]:
    start = index = 0
    opened = False
    while index < len(bars):
        bar = bars[index]
        if bar.opens_repeat:
            if opened:
                raise _Malformed
            yield _Strain(range(start, index), [range(0)])
            start, opened = index, True
        if bar.ending and index > start:
            endings, after = _endings(bars, index)
            yield _Strain(range(start, index), endings)
            start, index, opened = after, after, False
            continue
        index += 1
        if bar.times > 1 or (bar.ends_strain and not opened and not _ending_at(bars, index)):
            yield _Strain(range(start, index), [range(0)] * min(bar.times, _MOST_PASSES))
            start, opened = index, False
    if opened:
        raise _Malformed
    yield _Strain(range(start, index), [range(0)])


def _ending_at(bars: list[Bar], index: int) -> tuple[int, ...]:
    return bars[index].ending if index < len(bars) else ()


def _endings(bars: list[Bar], start: int) -> tuple[list[range], int]:
    """The bars of each pass's ending, from the first ending on, and the bar after the last of them."""
    by_pass: dict[int, range] = {}
    while passes := _ending_at(bars, start):
        if by_pass.keys() & passes:
            raise _Malformed
        stop = None if bars[start].opens_repeat else _repeat_sign_after(bars, start)
        goes_back = stop is not None and (not by_pass or not {1}.issuperset(_ending_at(bars, stop)))
        if stop is None or not goes_back:
            if not by_pass:
                raise _Malformed
            stop = _bracket_end(bars, start)
        by_pass |= dict.fromkeys(passes, range(start, stop))
        start = stop
        if not goes_back:
            break
    else:
        by_pass[max(by_pass) + 1] = range(0)  # the last pass has no ending of its own
    if min(by_pass) != 1:
        raise _Malformed
    # Some programs save the ending "1, 2" as "1".
    return [by_pass[max(n for n in by_pass if n <= number)] for number in range(1, max(by_pass) + 1)], start


def _repeat_sign_after(bars: list[Bar], start: int) -> int | None:
    """The bar after the repeat sign that closes an ending, unless another repeat or ending starts first."""
    for index in range(start, len(bars)):
        if index > start and (bars[index].opens_repeat or bars[index].ending):
            break
        if bars[index].times > 1:
            return index + 1
    return None


def _bracket_end(bars: list[Bar], start: int) -> int:
    """The bar after a last ending, which has no bars of its own if the next repeat starts with it."""
    for index in range(start, len(bars)):
        if bars[index].opens_repeat or (index > start and bars[index].ending):
            return index
        if bars[index].ends_strain or bars[index].times > 1:
            return index + 1
    return len(bars)


def _with_jump(bars: list[Bar], repeated: list[int], unrepeated: list[int]) -> list[int]:
    """Follow a da capo or dal segno. After it, repeats are left out, up to the fine or the jump to the coda."""

    def marked(*signs: Sign) -> list[int]:
        return [index for index, bar in enumerate(bars) if bar.signs.intersection(signs)]

    jump = next(iter(marked("da capo", "dal segno")), None)
    if jump is None:
        return repeated
    target = 0 if "da capo" in bars[jump].signs else min(marked("segno"), default=len(bars))
    exits, codas = (
        [bar for bar in marked("coda") if target <= bar < jump],
        [bar for bar in marked("coda") if bar > jump],
    )
    if target > jump or (exits and not codas):
        raise _Malformed
    first_time = repeated[: len(repeated) - repeated[::-1].index(jump)]
    last = min(exits or [bar for bar in marked("fine") if bar >= target] or [jump])
    route = unrepeated if last in unrepeated else repeated[: repeated.index(last) + 1]  # to a fine in a first ending
    again = [bar for bar in route if target <= bar <= last]
    onward = codas[0] if exits else len(bars) if "fine" in bars[last].signs else jump + 1
    return first_time + again + [bar for bar in repeated if bar >= onward]
