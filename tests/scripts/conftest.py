import sys
from pathlib import Path

import pytest

from tests import songs

# A script imports its neighbours by name, as it can when it is run.
_SCRIPTS = Path(__file__).parents[2] / "scripts"
sys.path += [str(_SCRIPTS), str(_SCRIPTS / "experiments")]


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    (folder / "liked.mid").write_bytes(songs.FAVORITE)
    (folder / "song.mid").write_bytes(
        songs.tune([60, 62, 64, 65, 67, 65, 64, 62, 64, 67, 72, 67] * 2, chords="C G C C G C")
    )
    (folder / "pairs.csv").write_text("favorite,input\nliked.mid,song.mid\n")
    return folder / "pairs.csv"
