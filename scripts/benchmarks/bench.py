"""What the parts of benchmark.py share: the songs, a pipeline, the baseline, and ways to time them."""

import io
import json
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import mido
import numpy as np
import torch

from upmt_hf.errors import UPMTError
from upmt_hf.formats.midi.edit import edit
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.profile import Profile

UPMT = Path(sys.executable).with_name("upmt")
LONGER = 10
# A child starts with its parent's peak memory, so a small process stands between it and the benchmark.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


@dataclass
class Bench:
    """The inputs of a benchmark. What is slow to make is made on first use.

    Attributes:
        favorite: To personalize on.
        songs: To transfer. The first is the large one.
        scratch: An empty folder.
        baseline_env: Made if it is missing.
        threads: That torch may use, on either side.
    """

    favorite: Path
    songs: list[Path]
    scratch: Path
    baseline_env: Path
    threads: int

    @cached_property
    def pipe(self) -> UPMTPipeline:
        return UPMTPipeline.from_pretrained()

    @cached_property
    def profile(self) -> Profile:
        profile = self.pipe.personalize(self.favorite)
        self.pipe(self.songs[0], profile=profile)  # merges the adapter and indexes the favorite, once a profile
        return profile

    @cached_property
    def profile_folder(self) -> Path:
        self.profile.save_pretrained(self.scratch / "profile")
        return self.scratch / "profile"

    @cached_property
    def long_song(self) -> Path:
        (self.scratch / "long.mid").write_bytes(lengthened(analyse(self.songs[0]), LONGER))
        return self.scratch / "long.mid"

    def transfer(self, song: Path, **options: Any) -> float:
        """Seconds from a file to the bytes of its result."""
        profile = self.profile
        return seconds(lambda: self.pipe(song, profile=profile, **options))

    def baseline(self) -> dict[str, float]:
        """What baseline.py measures."""
        song, favorite = (remi().encode_lead(analyse(path).lead).tolist() for path in (self.songs[0], self.favorite))
        given = {"song": song, "favorite": favorite, "vocabulary": len(remi()), "threads": self.threads}
        script = Path(__file__).with_name("baseline.py")
        return json.loads(execute(self._baseline_python(), script, stdin=json.dumps(given)).stdout)

    def _baseline_python(self) -> Path:
        python, site = self.baseline_env / "bin/python", "lib/python{}.{}/site-packages".format(*sys.version_info)
        if not (link := self.baseline_env / site / "torch.pth").exists():
            venv.create(self.baseline_env, symlinks=True)
            execute(sys.executable, "-m", "pip", "--python", python, "install", "transformers==4.37.2")
            link.write_text(str(Path(torch.__file__).parents[1]))  # the same torch; its own packages come first
        return python


def seconds(action: Callable[[], object], runs: int = 3) -> float:
    """The median wall time of some runs."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def execute(*command: str | Path, stdin: str = "", status: int = 0) -> subprocess.CompletedProcess[str]:
    """Run a command. One that ends otherwise than expected must not pass for a fast one."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != status:
        raise UPMTError(f"{' '.join(map(str, command))} ended with status {done.returncode}:\n{done.stderr}")
    return done


def peak_gigabytes(*command: str | Path) -> float:
    """The most resident memory that a command held."""
    return int(execute(sys.executable, "-c", _PEAK, *command).stdout) / 1e9


def lengthened(song: Analysis, times: int) -> bytes:
    """A song played several times. The melody's pitches trade places each time, or the search would copy them."""
    random, pitches = np.random.default_rng(0), song.song.notes["pitch"].copy()
    used, ranks = np.unique(pitches[song.melody.notes], return_inverse=True)
    copies = []
    for _ in range(times):
        copies.append(mido.MidiFile(file=io.BytesIO(edit(song.song, pitches)), clip=True))
        pitches[song.melody.notes] = used[np.argsort(np.arange(len(used)) + random.uniform(0, 4, len(used)))][ranks]
    lengths = [sum(message.time for message in track) for track in copies[0].tracks]
    bars = 12 * copies[0].ticks_per_beat  # whole bars in every common metre
    span = -(-max(lengths) // bars) * bars
    whole = mido.MidiFile(type=copies[0].type, ticks_per_beat=copies[0].ticks_per_beat)
    for index, length in enumerate(lengths):
        rest = mido.MetaMessage("end_of_track", time=span - length)  # saving keeps its time and drops it
        whole.add_track().extend(message for copy in copies for message in (*copy.tracks[index], rest))
    whole.save(file=(buffer := io.BytesIO()))
    return buffer.getvalue()
