"""The `upmt` command. It parses, calls the pipeline and shows; torch loads only once the files have been read."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from upmt_hf import demo as demo_songs
from upmt_hf.cli import console, report, tasks, workers
from upmt_hf.cli.batch import plan_jobs, songs_among
from upmt_hf.cli.inspection import inspection
from upmt_hf.cli.tasks import Reader
from upmt_hf.editing.recognise import recognise
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.music.metrics import Tune, evaluate, overlaps_by_bar, transposition
from upmt_hf.options import DEFAULT_STRENGTH, Options
from upmt_hf.render import export

cli = typer.Typer(
    help="Rewrite any song's melody so that it echoes a favorite song.",
    epilog="A song is a MIDI file, a score (MusicXML, or ABC: book.abc#3 is its third tune), a recording (MP3 and the "
    "like), or the name of one that `upmt songs` lists.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Songs, or folders of them.")]
Output = Annotated[
    str, Option("--output", "-o", metavar="PATH", help=f"A folder, or a file: {' '.join(export.FORMATS)}")
]
Jobs = Annotated[int | None, Option(min=1, help="Processes for many songs. [default: one a core, up to 4]")]
Method = Annotated[str | None, Option(help="default, or paper for the paper's method as written.")]
Events = Annotated[str | None, Option(help="What to transfer: any of pitch,duration,position. [default: all]")]
Track = Annotated[str | None, Option(metavar="N", help="The melody's part, as `inspect` numbers it, or busiest.")]
FavoriteTrack = Annotated[str | None, Option(metavar="N", help="The same for the favorite.")]
SongKey = Annotated[str | None, Option(help="The song's key, such as 'F# minor', if the guess is wrong.")]
Metre = Annotated[str | None, Option(help="The song's metre, such as 6/8, if the file's is wrong.")]
FavoriteKey = Annotated[str | None, Option(help="The favorite's key, if the guess is wrong.")]
FavoriteMetre = Annotated[str | None, Option(help="The favorite's metre, if the file's is wrong.")]
Instant = Annotated[bool, Option("--instant", help="Skip fine-tuning.")]
Model = Annotated[str | None, Option(help="Another base: a folder or a Hub id.")]
Device = Annotated[str | None, Option(help="cpu, cuda or mps. [default: cpu]")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@cli.command()
def demo(output: Annotated[str, Option("--output", "-o", metavar="DIR", help="A folder.")] = "upmt-demo") -> None:
    """Try it: write MIDI, MP3, a lead sheet and a picture."""
    song = Path(demo_songs.SONG.stem)  # its name reads better than its path, unless a file here has that name
    inputs = [demo_songs.SONG if song.exists() else song]
    transfer(inputs, f"{Path(output)}/", favorite=[demo_songs.FAVORITE], mp3=True, sheet=True, plot=True)


@cli.command()
def personalize(
    favorites: Annotated[list[Path], Argument(metavar="FAVORITE...", help="Songs, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="The profile's folder.")],
    method: Method = None,
    events: Events = None,
    instant: Instant = False,
    favorite_track: FavoriteTrack = None,
    favorite_key: FavoriteKey = None,
    favorite_metre: FavoriteMetre = None,
    model: Model = None,
    device: Device = None,
    seed: Seed = 0,
) -> None:
    """Learn one or several favorites, and save the profile."""
    settings: dict[str, Any] = {"method": method, "events": events, "instant": instant, "seed": seed}
    Options.parse(**settings)
    liked = list(map(Reader(favorite_track, favorite_key, favorite_metre), songs_among(favorites, output)))
    profile = tasks.personalized(tasks.load_pipeline(model, device), liked, settings)
    profile.save_pretrained(output)
    report.profile(liked, output)


@cli.command()
def transfer(
    inputs: Inputs,
    output: Output,
    favorite: Annotated[
        list[Path] | None, Option(metavar="SONG", help="A song, or a folder of them. May be repeated.")
    ] = None,
    profile: Annotated[str | None, Option(help="A saved profile: a folder or a Hub id.")] = None,
    method: Method = None,
    instant: Instant = False,
    strength: Annotated[float, Option(help="From 0, the input unchanged, to 1.")] = DEFAULT_STRENGTH,
    key: Annotated[str | None, Option(help="favorite: move the whole song to the favorite's key.")] = None,
    transpose: Annotated[int, Option(help="Move the whole song by semitones.")] = 0,
    events: Events = None,
    bars: Annotated[str | None, Option(metavar="A-B,C-D", help="Rewrite only these bars.")] = None,
    hook: Annotated[str | None, Option(metavar="A-B,C-D", help="What to quote: bars, or times like 1:02-1:10.")] = None,
    keep_backing: Annotated[bool, Option("--keep-backing", help="Never move the chords under a quote.")] = False,
    tempo: Annotated[str | None, Option(metavar="72|80%", help="Beats a minute, or a share of the song's.")] = None,
    calm: Annotated[bool, Option("--calm", help="A slow, soft and even version, without drums.")] = False,
    range_: Annotated[str | None, Option("--range", metavar="C4-E5", help="Keep the melody in this range.")] = None,
    takes: Annotated[int, Option(help="Write this many different results, best first.")] = 1,
    track: Track = None,
    song_key: SongKey = None,
    metre: Metre = None,
    favorite_track: FavoriteTrack = None,
    favorite_key: FavoriteKey = None,
    favorite_metre: FavoriteMetre = None,
    seed: Seed = 0,
    model: Model = None,
    device: Device = None,
    jobs: Jobs = None,
    mp3: Annotated[bool, Option("--mp3", help="Also write an .mp3 beside each output.")] = False,
    audio: Annotated[bool, Option("--audio", help="Also write a .wav.")] = False,
    sheet: Annotated[bool, Option("--sheet", help="Also write a lead sheet, as a .pdf.")] = False,
    plot: Annotated[bool, Option("--plot", help="Also write a .png of the piano rolls.")] = False,
    json: Json = False,
) -> None:
    """Give songs a melody that echoes the favorite."""
    settings: dict[str, Any] = {"method": method, "instant": instant, "events": events, "takes": takes, "seed": seed}
    settings |= {"strength": strength, "bars": bars, "hook": hook, "keep_backing": keep_backing}
    settings |= {"key": key, "transpose": transpose, "range": range_, "tempo": tempo, "calm": calm}
    options = Options.parse(**settings, track=track, song_key=song_key, metre=metre)
    if bool(favorite) == bool(profile):
        raise OptionError("give either --favorite FILE or --profile DIR_OR_HUB_ID")
    if profile and (favorite_track or favorite_key or favorite_metre):
        raise OptionError("a profile's melody is already chosen: give --favorite-track, -key or -metre to personalize")
    beside = export.companions(audio=audio, plot=plot, sheet=sheet, mp3=mp3)
    liked = songs_among(favorite or [], Path(output))
    batch = plan_jobs(inputs, output, takes=options.takes, beside=beside, protected=liked)
    favorites = list(map(Reader(favorite_track, favorite_key, favorite_metre), liked))
    if not json:
        report.notices(favorites)
    task = tasks.Transfer(Reader(track, song_key, metre), settings, favorites, profile, model, device)
    on_cpu = device in (None, "cpu")
    raise typer.Exit(workers.run(task, batch, workers=jobs or (None if on_cpu else 1), json=json))


@cli.command()
def melody(inputs: Inputs, output: Output, track: Track = None, metre: Metre = None, jobs: Jobs = None) -> None:
    """Write the melody that was found, alone and at its own time."""
    Options.parse(track=track, metre=metre)
    task = tasks.Melody(Reader(track, metre=metre))
    raise typer.Exit(workers.run(task, plan_jobs(inputs, output), workers=jobs))


@cli.command()
def songs(json: Json = False) -> None:
    """List the songs whose names work in place of a file."""
    report.catalogue(demo_songs.CATALOGUE.values(), json=json)


@cli.command()
def inspect(file: Path, track: Track = None, song_key: SongKey = None, metre: Metre = None, json: Json = False) -> None:
    """Show a song's parts, melody, key, form and hooks."""
    inspection(Reader(track, song_key, metre)(file), json=json)


@cli.command("evaluate")
def evaluate_command(
    output: Path,
    source: Annotated[Path, Option("--input", help="The song as it was.")],
    favorite: Annotated[list[Path], Option(help="The favorite. May be repeated.")],
    track: Track = None,
    favorite_track: FavoriteTrack = None,
    json: Json = False,
) -> None:
    """Score an output against its input and the favorite."""
    before = Reader(track)(source)
    liked = [Tune.of(song) for song in map(Reader(favorite_track), songs_among(favorite, output))]
    after = recognise(before, output)
    scores = (
        evaluate(after, before, liked, transposition(after, before)),
        evaluate(before, before, liked),
        overlaps_by_bar(after, before),
    )
    report.evaluation(*scores, json=json)


@cli.command()
def push(
    folder: Annotated[Path, Argument(metavar="DIR", help="A saved profile.")],
    hub_id: str,
    public: Annotated[bool, Option("--public", help="Let anyone fetch it, and with it the favorite tune.")] = False,
) -> None:
    """Upload a profile to the Hub, privately by default."""
    from upmt_hf.profile.profile import Profile

    console.say(Profile.from_pretrained(folder).push_to_hub(hub_id, private=not public))


@cli.command()
def app(
    port: Annotated[int | None, Option(min=1, max=65535)] = None,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    model: Model = None,
) -> None:
    """Serve the web page."""
    if not find_spec("gradio"):
        raise UPMTError("the app needs gradio: install the package with its [app] extra")
    from upmt_hf.app import launch

    launch(tasks.load_pipeline(model, None), host=host, port=port)


def main() -> None:
    """Run the command, turning each of the package's errors, and the system's, into one line."""
    console.prepare()
    try:
        cli(prog_name="upmt")
    except (UPMTError, OSError) as error:
        console.complain(str(error))
        sys.exit(1)
