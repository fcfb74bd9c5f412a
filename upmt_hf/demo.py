"""The packaged songs, to try the package on."""

from upmt_hf.formats.packaged import CATALOGUE

__all__ = ["CATALOGUE", "FAVORITE", "SONG", "SONGS"]

SONGS = {entry.title: entry.path for entry in CATALOGUE.values()}
FAVORITE = SONGS["Ode to Joy"]
SONG = SONGS["Auld Lang Syne"]
