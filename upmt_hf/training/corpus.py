"""Reading many songs through `datasets`: in parallel, cached, and past the files that are unusable."""

import json
import os
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict, Features, Value, load_dataset, load_from_disk

from upmt_hf.errors import UPMTError
from upmt_hf.files import files_below
from upmt_hf.formats.reading import SUFFIXES
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Lead
from upmt_hf.profile.format import StoredLead

Describe = Callable[[Lead], dict[str, Any]]
LEAD_COLUMN = Features(lead=Value("string"))


def lead_row(lead: Lead) -> dict[str, str]:
    """A melody as the `LEAD_COLUMN`."""
    return {"lead": json.dumps(StoredLead.fields_of(lead))}


def leads_of(songs: Dataset) -> list[Lead]:
    """The melodies in the `LEAD_COLUMN`."""
    return [StoredLead.model_validate_json(lead).lead() for lead in songs["lead"]]


def usable_songs(data: str, describe: Describe, columns: Features, num_proc: int | None) -> tuple[DatasetDict, int]:
    """Each split's usable songs, with `midi` replaced by a description of the melody, and how many were skipped.

    Args:
        data: A song, a folder of them, or a data set with a `midi` column of bytes or paths.
        describe: Gives a melody's `columns`.
        columns: Their types, which cannot be guessed if the first files are bad.
        num_proc: Processes that analyse.
    """
    usable, skipped = DatasetDict(), 0
    for name, songs in open_songs(data).items():
        if "midi" not in songs.column_names:
            raise UPMTError(f"{data}: the data set has no `midi` column")
        kept = {column: kind for column, kind in songs.features.items() if column != "midi"}
        described = songs.map(
            _described,
            input_columns="midi",
            remove_columns="midi",
            features=Features(kept | columns | {"usable": Value("bool")}),
            # The release keys the cache, since another may hear another melody.
            fn_kwargs={"describe": describe, "blank": dict.fromkeys(columns), "_release": version("upmt-hf")},
            num_proc=num_proc,
        )
        usable[name] = described.filter(bool, input_columns="usable")
        skipped += len(songs) - len(usable[name])
    if not len(usable.get("train", [])):
        raise UPMTError(f"{data}: no usable song to train on; skipped {skipped} unusable files")
    return usable, skipped


def _described(midi: str | bytes | None, describe: Describe, blank: dict[str, None], _release: str) -> dict[str, Any]:
    try:
        return describe(analyse(midi or b"").lead) | {"usable": True}
    except UPMTError:
        return blank | {"usable": False}


def open_songs(data: str) -> DatasetDict:
    """A song, a folder or a data set, as splits with a `midi` column."""
    path = Path(data)
    if files := files_below(path, SUFFIXES):
        # The stamps key the cache, so that an edited file is read again.
        stamps = [(str(file.resolve()), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        return DatasetDict(train=Dataset.from_generator(_paths, gen_kwargs={"stamps": stamps}))
    if not path.exists() and (data.count("/") != 1 or os.path.lexists(path.parent)):
        raise UPMTError(f"{data}: no such file or folder")
    saved = any((path / name).exists() for name in ("dataset_dict.json", "state.json"))
    try:
        songs = load_from_disk(data) if saved else load_dataset(data)
    except Exception as error:  # each format and file system has its own
        raise UPMTError(f"{data}: found no songs and no data set ({type(error).__name__})") from error
    return songs if isinstance(songs, DatasetDict) else DatasetDict(train=songs)


def _paths(stamps: list[tuple[str, int, int]]) -> Iterator[dict[str, str]]:
    for path, _, _ in stamps:
        yield {"midi": path}
