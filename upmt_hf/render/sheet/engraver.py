"""MusicXML on standard input, engraved on standard output: `python engraver.py pdf|png|svg`.

It is a program of its own, and imports nothing of the package, because Verovio ends its process where it fails.
Verovio lays out the pages as SVG, and Typst binds them.
"""

import re
import shutil
import sys
import tempfile
from html import unescape
from importlib.metadata import distribution
from pathlib import Path

import verovio

# Lengths are tenths of a millimetre. The page prints whole on both A4 and Letter paper.
_PAGE_WIDTH, _PAGE_HEIGHT, _SCALE = 2100, 2790, 0.85
_LAYOUT = {
    "pageWidth": round(_PAGE_WIDTH / _SCALE),
    "pageHeight": round(_PAGE_HEIGHT / _SCALE),
    **{f"pageMargin{side}": 170 for side in ("Top", "Bottom", "Left", "Right")},
    "bottomMarginHeader": 6,
    "breaks": "smart",
    "breaksNoWidow": True,
    "breaksSmartSb": 0.4,  # a section starts a new system once the last is this full
    "font": "Leland",
    "footer": "none",
    "harmDist": 3,  # any lower, a chord slips under a bracket, and is lifted onto its label when chords are aligned
    "justifyVertically": True,
    "justificationMaxVertical": 0.04,
    "lyricLineThickness": 0.15,
    "lyricTopMinMargin": 3.5,
    "lyricWordSpace": 1.8,
    "measureMinWidth": 28,  # room for two chords over a rest
    "minLastJustification": 0.6,
    "multiRestStyle": "block",
    "smuflTextFont": "none",
    "spacingLinear": 0.3,
    "spacingSystem": 8,
    "svgViewBox": True,
    "xmlIdSeed": 1,
}
_ONE_TALL_PAGE = {
    "pageHeight": 60_000,
    "adjustPageHeight": True,
    "justifyVertically": False,
    **{f"pageMargin{side}": 90 for side in ("Top", "Bottom", "Left", "Right")},
}
_BOOK = f"""
#set document(title: sys.inputs.title)
#set page(width: {_PAGE_WIDTH / 10}mm, height: {_PAGE_HEIGHT / 10}mm, margin: 0mm)
#for number in range(int(sys.inputs.pages)) {{ page(image(bytes(sys.inputs.at(str(number))), width: 100%)) }}
"""

# Verovio measures text as Times. Matplotlib brings a face of those widths, which also has the signs below.
_FONTS, _FAMILIES = "matplotlib/mpl-data/fonts/ttf", "STIXGeneral, 'Times New Roman', Times, serif"
_AS_WIDE_AS_TIMES = "font-size-adjust: ch-width 0.5"  # or words would collide in a browser that has none of those
_SIGNS = str.maketrans("\uea64\uea65\uea66\ue260\ue261\ue262\ueca5\uecb7", "♭♮♯♭♮♯♩.", " \xa0")  # from SMuFL
_MUSIC_FONT = re.compile(r'<tspan font-family="(?:Leland|Leipzig|Bravura)" font-size="\d+px">([^<]*)')
_TITLE = re.compile(r'(class="pgHead.*?<tspan font-size=")\d+px">([^<]*)', re.DOTALL)
_TEXT_SIZE, _TITLE_SIZE = 430, 800  # in the SVG's units, a hundredth of a millimetre
_TITLE_LETTERS = 48  # that fit across the page at full size


def engrave(musicxml: str, kind: str) -> bytes:
    """The score as a PDF, its first page as a PNG, or one tall SVG."""
    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit()
    toolkit.setOptions(_LAYOUT | (_ONE_TALL_PAGE if kind == "svg" else {}))
    if not toolkit.loadData(musicxml):
        sys.exit("Verovio refused the score")
    if kind == "svg" and toolkit.getPageCount() > 1:
        sys.exit("the song is too long for one picture")
    pages = [
        _in_text_font(toolkit.renderToSVG(page + 1)) for page in range(toolkit.getPageCount() if kind == "pdf" else 1)
    ]
    heading = _TITLE.search(pages[0])
    title = unescape(heading[2]) if heading else ""
    size = _TITLE_SIZE * _TITLE_LETTERS // max(len(title), _TITLE_LETTERS)
    pages[0] = _TITLE.sub(rf'\g<1>{size}px" font-weight="bold" dy="-200">\2', pages[0], count=1)
    return pages[0].encode() if kind == "svg" else _bound(pages, kind, title)


def _in_text_font(svg: str) -> str:
    """Verovio sets the signs within text in a web font, which a PDF cannot use."""
    svg = _MUSIC_FONT.sub(lambda signs: f'<tspan font-size="{_TEXT_SIZE}px">{signs[1].translate(_SIGNS)}', svg)
    svg = svg.replace('class="verse"', f'class="verse" style="{_AS_WIDE_AS_TIMES}"')
    return svg.replace('font-family="Times, serif"', f'font-family="{_FAMILIES}"')


def _bound(pages: list[str], kind: str, title: str) -> bytes:
    import typst

    inputs = {str(number): page for number, page in enumerate(pages)} | {"title": title, "pages": str(len(pages))}
    with tempfile.TemporaryDirectory() as fonts:  # the face alone: its neighbour LastResort would hide the system's
        for face in Path(str(distribution("matplotlib").locate_file(_FONTS))).glob("STIXGeneral*"):
            shutil.copy(face, fonts)
        faces = typst.Fonts(font_paths=[fonts])
        return typst.compile(
            _BOOK.encode(), format="pdf" if kind == "pdf" else "png", font_paths=faces, sys_inputs=inputs
        )


if __name__ == "__main__":
    sys.stdout.buffer.write(engrave(sys.stdin.buffer.read().decode(), sys.argv[1]))
