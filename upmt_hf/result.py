"""The outcome of a transfer: the new file, and the evidence for it."""

import base64
import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from upmt_hf.files import write_atomically
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.metrics import Tune, evaluate
from upmt_hf.music.structure.hooks import Hook, Quote, find_quotes
from upmt_hf.options import DEFAULT_STRENGTH, Options
from upmt_hf.render.audio import Audio, render_audio

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A song with its new melody.

    Attributes:
        source: The input.
        output: The result.
        favorites: The melodies that it echoes.
        hooks: Each favorite's hooks, best first.
        options: How it was made.
        shift: Semitones by which the whole song moved.
        plan_notices: What planning had to say; see `notices`.
    """

    source: Analysis
    output: Analysis
    favorites: list[Lead]
    hooks: list[list[Hook]]
    options: Options
    shift: int
    plan_notices: list[str]

    @property
    def midi(self) -> bytes:
        """The new MIDI file."""
        return self.output.song.file.raw

    @cached_property
    def quotes(self) -> list[Quote]:
        """Which bars of which favorite went to which bars of the output."""
        return find_quotes(self.output.lead, self.favorites, self.hooks)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Likeness to the favorites and fit to the song; see `music.metrics`."""
        return evaluate(self.output, self.source, [Tune.of(favorite) for favorite in self.favorites], self.shift)

    @cached_property
    def metrics_before(self) -> dict[str, float]:
        """The same for the input as it was."""
        return evaluate(self.source, self.source, [Tune.of(favorite) for favorite in self.favorites])

    @property
    def merit(self) -> float:
        """What ranks takes: likeness to the favorites, less clashes."""
        return self.metrics["quoted"] + self.metrics["ps5"] - 4 * self.metrics["clash"]

    @property
    def notices(self) -> list[str]:
        """What the user should know, a sentence each."""
        options, heard = self.options, Counter(quote.favorite for quote in self.quotes if quote.hook == 0)
        if options.strength > 0 and self.midi == self.source.song.file.raw:
            return [*self.plan_notices, "Nothing changed: this melody leaves no room for the favorite."]
        expected = options.method == "default" and "pitch" in options.events and options.strength > 0
        if not expected or (fewest := min(heard[index] for index in range(len(self.favorites)))) >= 2:
            return self.plan_notices
        if options.bars or options.strength < DEFAULT_STRENGTH:
            advice = "rewriting more of the song would make room"
        elif "position" in options.events:
            advice = "a shorter hook or a longer song would make room"
        else:
            advice = "rhythm mode (events pitch,duration,position) can make room for it"
        times = "only once" if fewest else "nowhere"
        return [*self.plan_notices, f"The best hook fits {times} in this song; {advice}."]

    def save(self, path: str | os.PathLike[str], *, audio: bool = False, plot: bool = False) -> list[Path]:
        """Write the MIDI file and, if asked, a .wav and a .png beside it. Returns the paths."""
        written = [Path(path)]
        write_atomically(path, self.midi)
        if plot:
            written.append(written[0].with_suffix(".png"))
            write_atomically(written[-1], self._png())
        if audio:
            written.append(written[0].with_suffix(".wav"))
            self.audio().save(written[-1])
        return written

    def plot(self) -> "Figure":
        """Piano rolls of the favorites, the input and the result, with the quotes marked."""
        from upmt_hf.render.roll import plot_transfer  # matplotlib is slow to import

        return plot_transfer(self.source, self.output, self.favorites, self.quotes)

    def audio(self) -> Audio:
        """The result as sound."""
        return render_audio(self.output)

    def __repr__(self) -> str:
        return f"<Result: {len(self.output.lead)} melody notes, {len(self.quotes)} quotes>"

    def _png(self) -> bytes:
        from upmt_hf.render.roll import png

        return png(self.plot())

    def _repr_html_(self) -> str:
        picture = base64.b64encode(self._png()).decode()
        return f'<img alt="Piano rolls" src="data:image/png;base64,{picture}"><br>{self.audio()._repr_html_()}'
