"""The outcome of a transfer: the new file, and the evidence for it."""

import base64
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from upmt_hf.editing.calm import calmed
from upmt_hf.editing.changes import Change, changed_parts
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.editing.tempo import at_tempo
from upmt_hf.generation.passage import Source, Take, output_notes
from upmt_hf.generation.scope import song_shift
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.metrics import Tune, evaluate
from upmt_hf.music.structure.hooks import Hook, Quote, bar_span, find_hooks, find_quotes
from upmt_hf.options import Options
from upmt_hf.profile.profile import Profile
from upmt_hf.render import export
from upmt_hf.render.audio import Audio, render_audio
from upmt_hf.summary import Line, bars_named, listed, what_one_hears

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A song with its new melody.

    Attributes:
        source: The input.
        output: The result.
        profile: Whose favorites it echoes.
        options: How it was made.
        shift: Semitones by which the whole song moved.
        take: The new melody, as it was composed.
        rewritten: The output before any change of tempo or to a calm version.
        plan_notices: What planning had to say; see `notices`.
    """

    source: Analysis
    output: Analysis
    profile: Profile
    options: Options
    shift: int
    take: Take
    rewritten: Analysis
    plan_notices: list[str]

    @classmethod
    def of(cls, source: Analysis, take: Take, profile: Profile, options: Options, notices: list[str]) -> Self:
        """Write a take into its song's file."""
        shift = song_shift(source.lead, profile.favorites[0], options)
        output = rewritten = rewrite(
            source,
            take.lead,
            shift,
            quoted=np.concatenate([np.full(len(passage), passage.role == "quote") for passage in take.passages]),
            keep_backing=not options.moves_backing,
            bars=options.bars,
            as_written=options.method == "paper",
        )
        if options.calm:
            output = calmed(output)
        if options.tempo:
            output = at_tempo(output, options.tempo)
        return cls(source, output, profile, options, shift, take, rewritten, notices)

    @property
    def midi(self) -> bytes:
        """The new MIDI file."""
        return self.output.song.file.raw

    @property
    def favorites(self) -> list[Lead]:
        """The melodies that it echoes."""
        return self.profile.favorites

    @cached_property
    def titles(self) -> list[str]:
        """What each favorite is called. A saved profile holds no names, so its favorites are numbered."""
        count, known = len(self.favorites), dict(enumerate(self.profile.titles))
        return [
            known.get(index) or (f"Favorite {index + 1}" if count > 1 else "The favorite") for index in range(count)
        ]

    @cached_property
    def hooks(self) -> list[list[Hook]]:
        """Each favorite's hooks, best first."""
        return [find_hooks(favorite) for favorite in self.favorites]

    @cached_property
    def lines(self) -> list[Line]:
        """Each line's bars, role and source, in time order."""
        lines = []
        for passage, notes in zip(self.take.passages, output_notes(self.take.passages), strict=True):
            bars, source = bar_span(self.take.lead, notes), passage.source
            origin = (source.favorite, source.rank) if source else ()
            lines.append(Line(bars, passage.role, self._named(source) if source else None, notes, *origin))
        return lines

    def _named(self, source: Source) -> str:
        favorite, title, first = self.favorites[source.favorite], self.titles[source.favorite], source.notes.start
        whose = title + ("'" if title.endswith("s") else "'s")
        opened = (
            each for each, notes in zip(favorite.sections, favorite.section_notes, strict=True) if notes.start == first
        )
        if first == 0:
            return f"{whose} first line"
        if any(section.chorus for section in opened):
            return f"{whose} chorus"
        return f"{whose} line in {bars_named([bar_span(favorite, source.notes)])}"

    @cached_property
    def quotes(self) -> list[Quote]:
        """Which bars of which favorite went to which bars of the output."""
        if self.options.method == "paper":  # it plans none, so they have to be found
            return find_quotes(self.output.lead, self.favorites, self.hooks)
        sources = ((line, passage.source) for line, passage in zip(self.lines, self.take.passages, strict=True))
        return [
            Quote(
                each.favorite,
                each.rank,
                each.notes,
                line.notes,
                bar_span(self.favorites[each.favorite], each.notes),
                line.bars,
                each.in_rhythm,
            )
            for line, each in sources
            if each
        ]

    @cached_property
    def changes(self) -> list[Change]:
        """The parts that changed, and in which bars."""
        return changed_parts(self.source, self.rewritten, self.shift)

    @cached_property
    def summary(self) -> list[str]:
        """What one will hear, a sentence each."""
        sentences = what_one_hears(self.lines, self.changes, self.options.events)
        if self.source.song.origin == "recording":
            backing = " over its chords" if len(self.source.backing) else ""
            sentences.append(f"The song came as a recording, so you hear its melody{backing}, plainly played.")
        return sentences

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Likeness to the favorites and fit to the song; see `music.metrics`."""
        return evaluate(self.rewritten, self.source, [Tune.of(favorite) for favorite in self.favorites], self.shift)

    @cached_property
    def metrics_before(self) -> dict[str, float]:
        """The same for the input as it was."""
        return evaluate(self.source, self.source, [Tune.of(favorite) for favorite in self.favorites])

    @property
    def notices(self) -> list[str]:
        """What the user should know, a sentence each."""
        notices = [*self.source.song.notices, *self.plan_notices]
        if self.options.strength > 0 and self.rewritten.song.file.raw == self.source.song.file.raw:
            notices.append("Nothing changed: this melody leaves no room for the favorite.")
        return notices

    @cached_property
    def piece(self) -> export.Piece:
        """The result as every format shows it."""
        brackets = [(line.notes, self.titles[line.favorite]) for line in self.lines if line.favorite is not None]
        subtitle = f"with {listed(self.titles)}" if any(self.profile.titles) else ""
        inputs = (self.source.song.path, *self.profile.paths)
        return export.Piece(self.output, subtitle, brackets, picture=self.plot, inputs=inputs)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        audio: bool = False,
        plot: bool = False,
        sheet: bool = False,
        mp3: bool = False,
    ) -> list[Path]:
        """Write the format that the suffix names and, if asked, others beside it. Returns the paths."""
        return export.save(self.piece, path, export.companions(audio=audio, plot=plot, sheet=sheet, mp3=mp3))

    def plot(self) -> "Figure":
        """Piano rolls of the favorites, the input and the result, with each line in its role's colour."""
        from upmt_hf.render.roll import plot_transfer  # matplotlib is slow to import

        return plot_transfer(self.source, self.output, self.favorites, self.quotes, self.lines, self.titles)

    def audio(self) -> Audio:
        """The result as sound."""
        return render_audio(self.output)

    def __repr__(self) -> str:
        return f"<Result: {len(self.output.lead)} melody notes, {len(self.quotes)} quotes>"

    def _repr_html_(self) -> str:
        picture = base64.b64encode(export.encoded(self.piece, ".png")).decode()
        return f'<img alt="Piano rolls" src="data:image/png;base64,{picture}"><br>{self.audio()._repr_html_()}'
