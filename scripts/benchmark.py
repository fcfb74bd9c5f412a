"""Speed and memory against their targets, as Markdown: benchmark.py FAVORITE SONG... [-o FILE]."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import typer
from benchmarks.bench import LONGER, UPMT, Bench, execute, peak_gigabytes, seconds
from typer import Argument, Option

from upmt_hf import demo
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.formats.reading import read_song
from upmt_hf.generation.default import Plan, plan_default
from upmt_hf.generation.passage import Take
from upmt_hf.generation.taste import Taste
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi
from upmt_hf.model.threads import one_thread
from upmt_hf.music.analysis import analyse
from upmt_hf.options import Options
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.training.data import RandomWindows, collate, segments
from upmt_hf.training.muon import MuonWithAdamW

PAPER_SIZE = {"num_hidden_layers": 12, "hidden_size": 512, "num_attention_heads": 8, "intermediate_size": 2048}
PAPER_STEPS_A_NOTE, PAPER_EPOCHS, PAPER_SEGMENT = 4, 40, 128
FOLDER_SONGS = 200
SAVED = (".png", ".musicxml", ".pdf", ".mp3")
MODES: dict[str, dict[str, Any]] = {
    "default": {},
    "pitch alone": {"events": "pitch"},
    "instant": {"instant": True},
    "paper": {"method": "paper"},
}
BARE_IMPORT = "import torch, peft; from transformers import PreTrainedModel"


class Line(NamedTuple):
    """A row of the table."""

    what: str
    measured: str
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        met = "" if self.met is None else "yes" if self.met else "no"
        return f"| {self.what} | {self.measured} | {self.target} | {met} |"


def at_least(what: str, slow: float, fast: float, times: float) -> Line:
    measured = f"{fast:.2f} s against {slow:.1f} s: {slow / fast:.1f} times faster"
    return Line(what, measured, f"{times} times", slow / fast >= times)


def at_most(what: str, time: float, usual: float, times: float) -> Line:
    measured = f"{time:.2f} s against {usual:.2f} s: {time / usual:.2f} times"
    return Line(what, measured, f"at most {times} times", time / usual <= times)


def under(what: str, value: float, limit: float, unit: str) -> Line:
    return Line(what, f"{value:.2f} {unit}", f"under {limit} {unit}", value < limit)


def baseline(bench: Bench) -> Iterator[Line]:
    """Against the paper's model, with our code at the paper's size in between."""
    theirs, favorite = bench.baseline(), remi().encode_lead(analyse(bench.favorite).lead)
    decoding = theirs["decoding_step"] * PAPER_STEPS_A_NOTE * sum(len(analyse(song).lead) for song in bench.songs)
    tuning = theirs["training_step"] * PAPER_EPOCHS * len(segments([favorite], PAPER_SEGMENT))
    transfer = sum(map(bench.transfer, bench.songs))
    personalize = seconds(partial(bench.pipe.personalize, bench.favorite))
    yield at_least(f"Default transfer of {len(bench.songs)} songs, against the baseline", decoding, transfer, 200)
    yield at_least("Default personalization, against the baseline", tuning, personalize, 100)
    steps = f"{1000 * theirs['decoding_step']:.1f} ms a token, {theirs['training_step']:.2f} s a training step"
    yield Line(f"The baseline, {theirs['parameters'] / 1e6:.0f}M parameters", steps)

    large, profiles = UPMTPipeline(UPMTForCausalLM(UPMTConfig(**PAPER_SIZE))), []
    large_personalize = seconds(lambda: profiles.append(large.personalize(bench.favorite)), 1)
    large_transfer = seconds(lambda: large(bench.songs, profile=profiles[0]))
    yield at_least("Transfer by our code at the paper's size", decoding, large_transfer, 25)
    yield Line(
        "Personalization by our code at the paper's size",
        f"{large_personalize:.1f} s: {tuning / large_personalize:.1f} times faster",
    )
    gains = (
        f"{large_transfer / transfer:.1f} times in transfer, {large_personalize / personalize:.1f} in personalization"
    )
    yield Line("Gain from the smaller model", gains)


def loop(bench: Bench) -> Iterator[Line]:
    """The same weights and processors in both loops, on every song."""
    model, taste = bench.pipe.tuned_model(bench.profile), Taste(bench.profile.favorites)
    plans = [plan_default(analyse(song), taste, Options()) for song in bench.songs]

    def stock(plan: Plan) -> Take:
        prompt, length = plan.template.prompt(), plan.template.max_length
        return plan.decode(model.generate(prompt, logits_processor=plan.processors, max_length=length).numpy())

    def notes(takes: list[Take]) -> set[tuple[int, int, int]]:
        return {
            (song, *note)
            for song, take in enumerate(takes)
            for note in zip(take.lead.onsets, take.lead.pitches, strict=True)
        }

    loops = (lambda: [stock(plan) for plan in plans], lambda: [plan.run(model) for plan in plans])
    with one_thread():
        theirs, ours = (notes(run()) for run in loops)
        times = [seconds(run) for run in loops]
    yield at_least(
        f"Fast loop against stock `generate()`; {len(theirs & ours) / len(ours):.0%} of notes agree", *times, 5
    )


def busy(bench: Bench) -> Iterator[Line]:
    idle = bench.transfer(bench.songs[0])
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            disturbed = bench.transfer(bench.songs[0])
        finally:
            rival.kill()
    yield at_most("Transfer while one core is busy, against idle", disturbed, idle, 2.5)


def cold(bench: Bench) -> Iterator[Line]:
    command = ("transfer", bench.songs[0], "--profile", bench.profile_folder, "-o", bench.scratch / "cold.mid")
    transfer, bare = (
        seconds(partial(execute, UPMT, *command)),
        seconds(partial(execute, sys.executable, "-c", BARE_IMPORT)),
    )
    yield at_most("Cold `upmt transfer --profile`, against the bare imports", transfer, bare, 0.7)


def light(bench: Bench) -> Iterator[Line]:
    """The commands that need no model."""
    song, output, bad = bench.songs[0], bench.scratch / "light.mid", bench.scratch / "bad.mid"
    bench.pipe(song, profile=bench.profile).save(output)
    bad.write_text("not MIDI")
    commands: dict[str, tuple[int, list[str | Path]]] = {
        "`upmt --help`": (0, ["--help"]),
        "`upmt inspect`": (0, ["inspect", song]),
        "`upmt evaluate`": (0, ["evaluate", output, "--input", song, "--favorite", bench.favorite]),
        "Refusing a bad file": (1, ["transfer", bad, "--favorite", bench.favorite, "-o", output]),
    }
    for name, (status, command) in commands.items():
        time = seconds(partial(execute, UPMT, *command, status=status))
        imports = execute(sys.executable, "-X", "importtime", UPMT, *command, status=status).stderr.split()
        loads = "torch" in imports
        yield Line(
            name, f"{time:.2f} s, {'with' if loads else 'no'} torch", "under 0.7 s, no torch", time < 0.7 and not loads
        )


def memory(bench: Bench) -> Iterator[Line]:
    peak = peak_gigabytes(UPMT, "transfer", bench.songs[0], "--favorite", bench.favorite, "-o", bench.scratch / "m.mid")
    yield under("Peak memory, personalize and transfer", peak, 1, "GB")


def long(bench: Bench) -> Iterator[Line]:
    songs = (bench.long_song, bench.songs[0])
    name = f"A song {LONGER} times as long"
    notes = "{:,} melody notes against {:,}".format(*(len(analyse(song).lead) for song in songs))
    yield Line(name, notes)
    for mode, options in MODES.items():
        yield at_most(f"{name}: {mode}", *(bench.transfer(song, **options) for song in songs), 12)
    peak = peak_gigabytes(UPMT, "transfer", songs[0], "--favorite", bench.favorite, "-o", bench.scratch / "l.mid")
    yield under(f"{name}: peak memory", peak, 1.5, "GB")


def stages(bench: Bench) -> Iterator[Line]:
    """Each stage on a small song and on the large one."""

    def timed(song: Path) -> dict[str, float]:
        result = bench.pipe(song, profile=bench.profile)
        return {
            "Reading": seconds(partial(read_song, song)),
            "Analysis": seconds(partial(analyse, read_song(song))),
            "Transfer": bench.transfer(song),
            "Instant mode": bench.transfer(song, instant=True),
            "Pitch alone": bench.transfer(song, events="pitch"),
            "Four takes": bench.transfer(song, takes=4),
            **{f"Saving {suffix}": seconds(partial(result.save, bench.scratch / f"saved{suffix}")) for suffix in SAVED},
        }

    small, large = map(timed, (demo.SONG, bench.songs[0]))
    for name in small:
        yield Line(name, f"{1000 * small[name]:,.0f} ms small, {1000 * large[name]:,.0f} ms large")


def folder(bench: Bench) -> Iterator[Line]:
    (songs := bench.scratch / "songs").mkdir()
    for number, song in zip(range(FOLDER_SONGS), cycle(bench.songs)):
        shutil.copyfile(song, songs / f"{number}.mid")
    command = ("transfer", songs, "--profile", bench.profile_folder, "-o")
    times, files = [], []
    for name, jobs in (("one", ("--jobs", "1")), ("all", ())):
        times.append(seconds(partial(execute, UPMT, *command, bench.scratch / name, *jobs), 1))
        files.append({path.name: path.read_bytes() for path in (bench.scratch / name).iterdir()})
    same = "the same" if files[0] == files[1] else "OTHER"
    yield at_least(f"A folder of {FOLDER_SONGS} songs, cold, against one process; {same} files", *times, 1.7)


def formats(bench: Bench) -> Iterator[Line]:
    """Our own score and MP3 of a small and of the large song, as the favorite."""
    results = [bench.pipe(song, profile=bench.profile, strength=0) for song in (demo.SONG, bench.songs[0])]
    for suffix in (".musicxml", ".mp3"):
        files = [result.save(bench.scratch / f"given{index}{suffix}")[0] for index, result in enumerate(results)]
        reading = [seconds(partial(analyse, file)) for file in files]
        yield Line(f"Reading and analysing {suffix}", "{:.2f} s small, {:.2f} s large".format(*reading))
        out = ("-o", bench.scratch / "cold.mp3", "--sheet")
        cold = [
            seconds(partial(execute, UPMT, "transfer", song, "--favorite", file, *out), 1)
            for song, file in zip((demo.SONG, bench.songs[0]), files, strict=True)
        ]
        yield Line(
            f"Cold `upmt transfer` from a {suffix} favorite to MP3 and PDF",
            "{:.1f} s small, {:.1f} s large".format(*cold),
        )


def app(bench: Bench) -> Iterator[Line]:
    """From upload to downloaded result, through the page's API."""
    from benchmark_app import running_app, transfer, visitor  # the other parts run without gradio
    from gradio_client import handle_file

    with running_app() as (url, _), visitor(url) as client:
        for name, song, seed in (
            ("large song, with personalization", bench.songs[0], 0),
            ("large song, another seed", bench.songs[0], 1),
            ("small song", demo.SONG, 0),
        ):
            form: dict[str, Any] = {"favorites": [handle_file(bench.favorite)], "song": handle_file(song), "seed": seed}
            yield Line(f"The app's round trip: {name}", f"{seconds(partial(transfer, client, **form), 1):.1f} s")


def pretraining(bench: Bench) -> Iterator[Line]:
    """Optimizer steps of a model of the base's size."""
    model = UPMTForCausalLM(bench.pipe.model.config).train()
    optimizer, leads = MuonWithAdamW(model, 3e-3, 0.1), [analyse(song).lead for song in bench.songs]
    songs = [remi().encode_lead(lead) for lead in leads]
    windows = RandomWindows(songs, np.ones(len(songs)), model.config.sliding_window, 8, seed=0, leads=leads)
    batch = collate([windows[index] for index in range(len(windows))])

    def step(mixed: bool) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    for name, mixed in (("float32", False), ("bfloat16", True)):
        rate = batch["input_ids"].numel() / seconds(partial(step, mixed))
        yield Line(f"Pre-training in {name}", f"{rate:,.0f} tokens a second")


PARTS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    part.__name__: part
    for part in (baseline, loop, busy, cold, light, memory, long, stages, formats, folder, app, pretraining)
}


def report(bench: Bench, parts: list[str]) -> Iterator[str]:
    """The lines of the Markdown table, each as soon as it is measured."""
    if unknown := [name for name in parts if name not in PARTS]:
        raise OptionError(f"--only: {unknown[0]!r} is not one of {', '.join(PARTS)}")
    small, large, favorite = (len(analyse(song).lead) for song in (demo.SONG, bench.songs[0], bench.favorite))
    yield (
        f"{os.cpu_count()} cores of {platform.machine()}, torch {torch.__version__}, threads allowed: {bench.threads}. "
        f"Melody notes: {small} in the small song, {large} in the large one, {favorite} in the favorite.\n"
    )
    yield "| What | Measured | Target | Met |\n| --- | --- | --- | --- |"
    for name in parts:
        yield from (line.markdown() for line in PARTS[name](bench))


def main(
    favorite: Path,
    songs: Annotated[list[Path], Argument(help="The first should last about four minutes.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A Markdown file for the table.")] = None,
    only: Annotated[str, Option(help="The parts to run.")] = ",".join(PARTS),
    threads: Annotated[int, Option(min=1, help="For both sides.")] = os.cpu_count() or 1,
    baseline_env: Annotated[Path, Option(help="Made if it is missing.")] = Path("~/.cache/upmt-hf/baseline"),
) -> None:
    """Measure speed and memory. Run it on an idle machine."""
    torch.set_num_threads(threads)
    os.environ["OMP_NUM_THREADS"] = str(threads)
    table = ""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(favorite, songs, Path(scratch), baseline_env.expanduser(), threads)
            for line in report(bench, [name.strip() for name in only.split(",")]):
                print(line, flush=True)
                table += f"{line}\n"
                if output:
                    write_atomically(output, table.encode())
    except UPMTError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    typer.run(main)
