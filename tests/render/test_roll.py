from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_hex

from tests.songs import FAVORITE, SONG, WALTZ, tune
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import Quote
from upmt_hf.render.roll import HOOK_COLOURS, MELODY_COLOUR, PASSAGE_COLOUR, WRITTEN_COLOUR, plot_transfer, png


def quote(favorite, hook, source, start):
    return Quote(favorite, hook, range(source, source + 8), range(start, start + 8), (1, 2), (1, 2), False)


def melodies(figure):
    """The colour of each melody note, by the title of its roll."""
    colours = {}
    for axes in figure.axes:
        colours.setdefault(axes.texts[0].get_text(), []).extend(map(to_hex, axes.collections[-1].get_facecolors()))
    return colours


def test_a_hook_has_one_colour_in_its_favorite_and_in_the_result():
    song, favorites = analyse(SONG), [analyse(FAVORITE).lead, analyse(WALTZ).lead]
    quotes = [quote(0, 0, 4, 0), quote(1, 0, 2, 10), quote(0, None, 30, 20), quote(0, 0, 4, 40)]
    drawn = melodies(plot_transfer(song, song, favorites, quotes))
    first, second = HOOK_COLOURS[:2]
    assert drawn["Favorite 1"][4:12] == drawn["After"][:8] == drawn["After"][40:48] == [first] * 8
    assert drawn["Favorite 2"][2:10] == drawn["After"][10:18] == [second] * 8
    assert drawn["Favorite 1"][30:38] == drawn["After"][20:28] == [PASSAGE_COLOUR] * 8
    assert drawn["Before"] == [MELODY_COLOUR] * len(song.lead)
    assert drawn["After"].count(MELODY_COLOUR) == len(song.lead) - 32


@pytest.mark.filterwarnings("error")
def test_lines_have_the_colours_of_their_roles_and_titles_stay_text():
    song, roles = analyse(SONG), ("keep", "quote", "write")
    lines = [SimpleNamespace(role=role, notes=range(8 * n, 8 * n + 8)) for n, role in enumerate(roles)]
    quotes = [quote(0, 0, 4, 8), quote(1, 0, 4, 40)]
    figure = plot_transfer(song, song, [song.lead] * 2, quotes, lines, titles=[r"$\oops{$", "茉莉花"])
    assert melodies(figure)["After"][:24] == [MELODY_COLOUR] * 8 + [HOOK_COLOURS[0]] * 8 + [WRITTEN_COLOUR] * 8
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert legend[1:4] == ["Favorite 2, hook 1", "Written by the model", "Kept as it was"]
    assert png(figure).startswith(b"\x89PNG")


def test_long_songs_wrap_into_numbered_rows_on_a_page_of_bounded_size():
    def rows(bars):
        song = analyse(tune([60, 62, 64, 67] * bars))
        return [
            axes for axes in plot_transfer(song, song, [song.lead[:16]], []).axes if axes.texts[0].get_text() == "After"
        ]

    hundred = rows(100)
    assert [axes.get_xticklabels()[0].get_text() for axes in hundred] == ["1", "37", "69"]
    assert sum(len(axes.collections[-1].get_paths()) for axes in hundred) == 400
    assert len(rows(1000)) == 4


def test_threads_draw_what_they_draw_alone():
    songs = [analyse(data) for data in (FAVORITE, SONG, WALTZ)]

    def draw(song):
        return png(plot_transfer(song, song, [song.lead], [quote(0, 0, 0, 8)]))

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(draw, songs))
    assert together == [draw(song) for song in songs]
    assert len(np.unique(together)) == 3
