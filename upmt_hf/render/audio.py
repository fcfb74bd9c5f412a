"""Sound for a song. It is played as it is needed, so the opening comes at once and any length fits in memory."""

import base64
import io
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, ClassVar, Self

import numpy as np

from upmt_hf.errors import OptionError, SongError
from upmt_hf.files import AnyPath, check_outputs, remember, replacing
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.render.sound import fluidsynth, mix, synth
from upmt_hf.render.sound.encoding import write_mp3, write_wav
from upmt_hf.render.sound.performance import BLOCK, RATE, Curve, Performance, perform, perform_passages, tightened

MAX_HOURS = 8  # a WAV file cannot hold many more

_TAIL = 1.5  # seconds for the last notes to ring
_FADE = 0.7  # seconds of that


@dataclass(frozen=True, eq=False, repr=False)
class Audio:
    """Stereo sound. It shows a player in a notebook.

    Attributes:
        performance: What is played.
        synthesizer: What plays it.
        cuts: Points that map the song's own seconds to these, from which long silences are cut.
        seconds: How long it is.
        source: The song's file, which `save` never replaces.
        levels_of: Another sound of the same song, at whose levels this one plays.
        rate: Frames a second.
    """

    performance: Performance
    synthesizer: mix.Synthesizer
    cuts: Curve
    seconds: float
    source: Path | None = None
    levels_of: "Audio | None" = None
    rate: ClassVar[int] = RATE

    def blocks(self, start: float = 0) -> Generator[np.ndarray, None, None]:
        """The sound from a moment on, two seconds at a time: float32 between -1 and 1, (frames, 2).

        Raises:
            UPMTError: FluidSynth failed.
        """
        frames = round((self.seconds - start) * RATE)
        silent_at = (self.performance.sounds["end"].max() + _TAIL - start) * RATE
        firsts = range(0, frames, BLOCK)
        with closing(mix.mixed(self.performance.since(start), self.synthesizer, self._gains, len(firsts))) as blocks:
            for first, block in zip(firsts, blocks, strict=True):
                if first + BLOCK > silent_at - _FADE * RATE:
                    block *= np.clip((silent_at - first - np.arange(BLOCK)) / (_FADE * RATE), 0, 1)
                yield block.T[: frames - first]

    @cached_property
    def samples(self) -> np.ndarray:
        """All the `blocks` in one array."""
        return np.concatenate(list(self.blocks()))

    def opening(self, seconds: float) -> Self:
        """The first seconds, sample for sample as in the whole."""
        return replace(self, seconds=min(seconds, self.seconds), levels_of=self.levels_of or self)

    def moment(self, song_seconds: np.ndarray) -> np.ndarray:
        """Where moments of the song, such as `song.seconds(ticks)`, fall in this sound."""
        return np.interp(song_seconds, *self.cuts)

    def write(self, file: BinaryIO, suffix: str, title: str = "") -> None:
        """Write an ".mp3" file, tagged with a title, or else a ".wav" file."""
        with closing(self.blocks()) as blocks:
            if suffix == ".mp3":
                write_mp3(file, blocks, title)
            else:
                write_wav(file, blocks, round(self.seconds * RATE))

    def wav(self) -> bytes:
        """A 16-bit WAV file."""
        self.write(file := io.BytesIO(), ".wav")
        return file.getvalue()

    def mp3(self, title: str = "") -> bytes:
        """An MP3 file."""
        self.write(file := io.BytesIO(), ".mp3", title)
        return file.getvalue()

    def save(self, path: AnyPath) -> None:
        """Write an MP3 or a WAV file, as the suffix says."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".mp3", ".wav", ""):
            raise OptionError(f"{path}: sound is saved as .mp3 or .wav")
        check_outputs([Path(path)], named=path, inputs=[self.source])
        with replacing(path) as file:
            self.write(file, suffix, title=Path(path).stem)
        remember(path)

    @cached_property
    def _gains(self) -> mix.Gains:
        return self.levels_of._gains if self.levels_of else mix.set_gains(self.performance, self.synthesizer)

    def __repr__(self) -> str:
        return f"<Audio: {self.seconds:.1f} s>"

    def _repr_html_(self) -> str:
        return f'<audio controls src="data:audio/mpeg;base64,{base64.b64encode(self.mp3()).decode()}"></audio>'


def render_audio(analysis: Analysis, *, melody_only: bool = False) -> Audio:
    """A song played by FluidSynth if that is installed, and otherwise by the built-in synthesizer.

    Raises:
        SongError: It lasts longer than `MAX_HOURS`.
    """
    performance = perform(analysis)
    audio = _audio(performance.only(performance.sounds["melody"]) if melody_only else performance)
    if audio.seconds > MAX_HOURS * 3600:
        raise SongError(f"{analysis.song.name}: the sound would last longer than the limit of {MAX_HOURS} hours")
    return replace(audio, source=analysis.song.path)


def render_passages(passages: Sequence[Lead]) -> Audio:
    """Melodies, such as a favorite's hooks, played one after another."""
    return _audio(perform_passages(passages))


def _audio(performance: Performance) -> Audio:
    performance, cuts = tightened(performance)
    soundfont = fluidsynth.find_soundfont()
    synthesizer = partial(fluidsynth.play, soundfont=soundfont) if soundfont else synth.play
    return Audio(performance, synthesizer, cuts, seconds=float(performance.sounds["end"].max()) + _TAIL)
