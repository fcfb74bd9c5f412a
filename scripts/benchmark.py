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
from bench import LONGER, UPMT, Bench, execute, peak_gigabytes, seconds
from typer import Argument, Option

from upmt_hf import demo
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.formats.reading import read_song
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.taste import Taste
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi
from upmt_hf.model.threads import one_thread
from upmt_hf.music.analysis import analyse
from upmt_hf.options import Options
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.render.roll import png
from upmt_hf.training.data import RandomWindows, collate, segments
from upmt_hf.training.muon import MuonWithAdamW

PAPER_SIZE = {"num_hidden_layers": 12, "hidden_size": 512, "num_attention_heads": 8, "intermediate_size": 2048}
PAPER_STEPS_A_NOTE, PAPER_EPOCHS, PAPER_SEGMENT = 4, 40, 128
FOLDER_SONGS = 200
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
    yield at_least(f"Default transfer of {len(bench.songs)} songs, against the baseline", decoding, transfer, 50)
    yield at_least("Default personalization, against the baseline", tuning, personalize, 50)
    steps = f"{1000 * theirs['decoding_step']:.1f} ms a token, {theirs['training_step']:.2f} s a training step"
    yield Line(f"The baseline, {theirs['parameters'] / 1e6:.0f}M parameters", steps)

    large, profiles = UPMTPipeline(UPMTForCausalLM(UPMTConfig(**PAPER_SIZE))), []
    large_personalize = seconds(lambda: profiles.append(large.personalize(bench.favorite)), 1)
    large.tuned_model(profiles[0])
    large_transfer = seconds(lambda: large(bench.songs, profile=profiles[0]), 1)
    for name, slow, middle, fast in (
        ("Transfer", decoding, large_transfer, transfer),
        ("Personalization", tuning, large_personalize, personalize),
    ):
        split = f"{middle:.1f} s: {slow / middle:.1f} times from the code, {middle / fast:.1f} from the smaller model"
        yield Line(f"{name} by our code at the paper's size", split)


def loop(bench: Bench) -> Iterator[Line]:
    """The same weights, processors and beams in both loops."""
    model, found = bench.pipe.tuned_model(bench.profile), []
    plan = plan_default(analyse(bench.songs[0]), Taste(bench.profile.tunes), Options())
    settings = {"logits_processor": plan.processors, "num_beams": plan.beams, "max_length": len(plan.template.ids)}
    with one_thread():
        fast = seconds(partial(plan.run, model))
        stock = seconds(lambda: found.extend(model.generate(plan.template.prompt(), do_sample=False, **settings)), 2)
        agreement = np.mean(plan.decode(found[0].numpy()).pitches == plan.run(model)[0].pitches)
    yield at_least(f"Fast loop against stock `generate()`; {agreement:.0%} of notes agree", stock, fast, 5)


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
    yield at_most("Cold `upmt transfer --profile`, against the bare imports", transfer, bare, 1.4)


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
    yield at_most(f"{name}: {notes}", bench.transfer(songs[0]), bench.transfer(songs[1]), 12)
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
            "Rhythm mode": bench.transfer(song, events="pitch,duration,position"),
            "Four takes": bench.transfer(song, takes=4),
            "Plot": seconds(lambda: png(result.plot())),
            "Audio": seconds(result.audio, 1),
        }

    small, large = map(timed, (demo.SONG, bench.songs[0]))
    for name in small:
        yield Line(name, f"{1000 * small[name]:,.0f} ms small, {1000 * large[name]:,.0f} ms large")


def folder(bench: Bench) -> Iterator[Line]:
    (songs := bench.scratch / "songs").mkdir()
    for number, song in zip(range(FOLDER_SONGS), cycle(bench.songs)):
        shutil.copyfile(song, songs / f"{number}.mid")
    command = ("transfer", songs, "--profile", bench.profile_folder, "-o", bench.scratch / "transferred")
    yield Line(f"A folder of {FOLDER_SONGS} songs, cold", f"{seconds(partial(execute, UPMT, *command), 1):.0f} s")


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
    optimizer, songs = MuonWithAdamW(model, 3e-3, 0.1), [remi().encode_lead(analyse(song).lead) for song in bench.songs]
    windows = RandomWindows(songs, np.ones(len(songs)), model.config.sliding_window, 8, seed=0)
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
    part.__name__: part for part in (baseline, loop, busy, cold, light, memory, long, stages, folder, app, pretraining)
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
