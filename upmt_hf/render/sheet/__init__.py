"""A song's melody as a lead sheet: MusicXML, and its engraving as PDF, PNG or SVG."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import Analysis
from upmt_hf.render.sheet.chart import Bracket, draw_up
from upmt_hf.render.sheet.musicxml import to_musicxml, to_mxl

__all__ = ["Bracket", "LeadSheet"]

MAX_ENGRAVED_BARS = 2_000
_ENGRAVER = Path(__file__).with_name("engraver.py")
_PATIENCE = 300  # seconds; the longest sheet takes about ten


@dataclass(frozen=True)
class LeadSheet:
    """A melody with its key, metre, tempo, section letters, chord symbols and lyrics.

    Attributes:
        analysis: The song.
        title: Its heading. Like every other name, it is printed as plain text.
        subtitle: A smaller line under the title.
        brackets: Named brackets over the melody's notes, which do not overlap.
    """

    analysis: Analysis
    title: str = ""
    subtitle: str = ""
    brackets: Sequence[Bracket] = ()

    def musicxml(self) -> bytes:
        """A MusicXML document."""
        return to_musicxml(draw_up(self.analysis, self.brackets), self.title, self.subtitle)

    def mxl(self) -> bytes:
        """Compressed MusicXML."""
        return to_mxl(self.musicxml())

    def pdf(self) -> bytes:
        """The pages, to print."""
        return self._engraved("pdf")

    def png(self) -> bytes:
        """A picture of the first page."""
        return self._engraved("png")

    def svg(self) -> str:
        """One tall picture that needs no other file, for a web page."""
        return self._engraved("svg").decode()

    def _engraved(self, kind: str) -> bytes:
        if self.analysis.lead.bar_numbers[-1] > MAX_ENGRAVED_BARS:
            raise UPMTError(f"the song is longer than the limit of {MAX_ENGRAVED_BARS:,} engraved bars: write MusicXML")
        score = to_musicxml(draw_up(self.analysis, self.brackets), self.title, self.subtitle, for_verovio=True)
        command = [sys.executable, "-P", str(_ENGRAVER), kind]
        try:
            done = subprocess.run(command, input=score, capture_output=True, timeout=_PATIENCE, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            cause = (getattr(error, "stderr", None) or str(error).encode()).decode(errors="replace").strip()
            raise UPMTError(f"the lead sheet could not be engraved: {cause.splitlines()[-1]}") from error
        return done.stdout
