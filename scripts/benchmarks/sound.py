"""Measure the sound of some songs with each synthesizer: `python scripts/benchmarks/sound.py SONG...`."""

import argparse
import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from upmt_hf.editing.calm import calmed
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.render.audio import Audio, render_audio
from upmt_hf.render.sound import fluidsynth, mix
from upmt_hf.render.sound.performance import BLOCK

SILENCE = -50  # decibels


def cpu_seconds(work: Callable[[], object]) -> float:
    """The processor time of this process and of FluidSynth."""
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def decibels(blocks: mix.Blocks) -> np.ndarray:
    """The level of each block."""
    return np.array([10 * np.log10(np.square(block).mean() + 1e-12) for block in blocks])


def melody_lead(audio: Audio) -> float:
    """How far the melody lies above the rest over the whole song, in a typical block in which both sound."""
    gains, count = mix.set_gains(audio.performance, audio.synthesizer), int(audio.seconds * audio.rate / BLOCK)
    melody, rest = (
        decibels(mix.mixed(audio.performance, audio.synthesizer, replace(gains, **{muted: 0}), count))
        for muted in ("rest", "melody")
    )
    together = (melody > melody.max() - 20) & (rest > SILENCE)
    return float(np.median((melody - rest)[together])) if together.any() else np.nan


def loudness_range(song: Analysis) -> float:
    """Decibels between the soft and the loud blocks: the 10th and the 95th percentile of those that sound."""
    levels = decibels(render_audio(song).blocks())
    return float(np.ptp(np.percentile(levels[levels > SILENCE], [10, 95])))


def measures(song: Analysis) -> dict[str, float]:
    four_minutes = render_audio(song).seconds / 240
    return {
        "Seconds to the first block": cpu_seconds(lambda: next(render_audio(song).blocks())),
        "Seconds for four minutes of WAV": cpu_seconds(render_audio(song).wav) / four_minutes,
        "Seconds for four minutes of MP3": cpu_seconds(render_audio(song).mp3) / four_minutes,
        "The melody's lead, dB": melody_lead(render_audio(song)),
        "Loudness range, dB": loudness_range(song),
        "Loudness range with --calm, dB": loudness_range(calmed(song)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs", nargs="+")
    songs = list(map(analyse, parser.parse_args().songs))
    for synthesizer in [fluidsynth.BUILT_IN, *filter(None, [fluidsynth.find_soundfont()])]:
        os.environ[fluidsynth.SOUNDFONT_VARIABLE] = str(synthesizer)
        rows = list(map(measures, songs))
        print(f"{synthesizer}: median (least to most) of {len(songs)} songs")
        for name in rows[0]:
            least, median, most = np.nanpercentile([row[name] for row in rows], [0, 50, 100])
            print(f"  {name}: {median:.2f} ({least:.2f} to {most:.2f})")


if __name__ == "__main__":
    main()
