"""Public-domain tunes to try the package on. `scripts/build_demo.py` arranges them from `tunes.toml`."""

from pathlib import Path

_FOLDER = Path(__file__).parent

SONGS = {
    "Ode to Joy": _FOLDER / "ode-to-joy.mid",
    "Oh! Susanna": _FOLDER / "oh-susanna.mid",
    "Jingle Bells": _FOLDER / "jingle-bells.mid",
    "Auld Lang Syne": _FOLDER / "auld-lang-syne.mid",
    "Greensleeves": _FOLDER / "greensleeves.mid",
}
FAVORITE = SONGS["Ode to Joy"]
SONG = SONGS["Auld Lang Syne"]
