"""The tasks of a run. Each leaves its result in the study's folder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from backbones.networks import BACKBONES
from backbones.training import decoded, pretrained
from baselines import BASELINES
from measures import measure
from pairs import Pair, song
from rows import Row
from study import Study
from torch import nn

from upmt_hf.editing.rewrite import rewrite
from upmt_hf.files import write_atomically
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.taste import Taste
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.music.analysis import Analysis
from upmt_hf.options import Options
from upmt_hf.profile.profile import PROFILE, Profile
from upmt_hf.result import Result
from upmt_hf.training.tuning import fine_tune, personalize

Task = Callable[[Study], None]


@dataclass(frozen=True)
class Pretrain:
    """Pre-train one backbone or baseline."""

    name: str

    def __call__(self, study: Study) -> None:
        songs = study.corpus.train
        if self.name in BASELINES:
            torch.manual_seed(study.seed)
            model = BASELINES[self.name](study.scale.effort)
            model.pretrain(songs.notes)
        else:
            model = pretrained(self.name, songs.tokens, study.scale.tokens, study.seed)
        write_atomically(study.pretrained_path(self.name), safetensors.torch.save(model.state_dict()))


@dataclass(frozen=True)
class Tune:
    """Tune the adapter that a row needs for one favorite."""

    row: Row
    favorite: Path

    def __call__(self, study: Study) -> None:
        lead = song(study.tutor(self.row, self.favorite), self.row.track).lead
        profile = personalize(study.pipe.base, [lead], study.recipe(self.row.tuning))
        profile.save_pretrained(study.profile_path(self.row, self.favorite))


@dataclass(frozen=True)
class Transfer:
    """Run one favorite's model through the rows and inputs that share it."""

    jobs: list[tuple[Row, Pair]]

    def __call__(self, study: Study) -> None:
        first, (favorite, _) = self.jobs[0]
        liked = song(favorite, first.track)
        others = [song(path, first.track) for path in study.favorites if path != favorite]
        torch.manual_seed(study.seed)
        profile, model = _prepared(study, first, favorite)
        for row, pair in self.jobs:
            torch.manual_seed(study.seed)
            source = song(pair.input, row.track)
            output = _output(study, row, source, profile, model)
            record = {"measures": measure(output, source, liked, others), "losses": profile.losses}
            study.store(row, pair, output.song.file.raw, record | {"pitches": output.lead.pitches.tolist()})


def pending(study: Study, rows: list[Row], redo: bool = False) -> tuple[list[Task], list[Transfer]]:
    """The training that these rows still need, and the transfers that wait for it."""
    training: dict[Path, Task] = {}
    groups: dict[object, list[tuple[Row, Pair]]] = {}
    for row in rows:
        for pair in study.pairs_of(row):
            if not redo and study.load(row, pair):
                continue
            groups.setdefault((study.tuning_key(row, pair.favorite), row.model, pair.favorite), []).append((row, pair))
            if row.pretrained:
                training[study.pretrained_path(row.pretrained)] = Pretrain(row.pretrained)
            elif row.tuning:
                training[study.profile_path(row, pair.favorite) / PROFILE] = Tune(row, pair.favorite)
    return [task for result, task in training.items() if not result.is_file()], list(map(Transfer, groups.values()))


def load_pretrained(study: Study, name: str) -> nn.Module:
    """A backbone or baseline as `Pretrain` left it."""
    model = BASELINES[name](study.scale.effort) if name in BASELINES else BACKBONES[name]()
    model.load_state_dict(safetensors.torch.load_file(study.pretrained_path(name)))
    return model.eval()


def _prepared(study: Study, row: Row, favorite: Path) -> tuple[Profile, Callable]:
    """A favorite's profile, and the model that decodes for it."""
    liked = song(favorite, row.track)
    profile = Profile([liked.lead])
    if row.decoder == "baseline":
        return profile, load_pretrained(study, row.name).toward(liked)
    if row.pretrained:
        model, recipe = load_pretrained(study, row.pretrained), study.recipe(row.tuning)
        return replace(profile, recipe=recipe, losses=tuple(fine_tune(model, [liked.lead], recipe))), model
    if row.tuning:
        stored = Profile.from_pretrained(study.profile_path(row, favorite))
        profile = replace(stored, favorites=[liked.lead])
        return profile, study.pipe.tuned_model(profile)
    return profile, UPMTForCausalLM(study.pipe.model.config).eval() if row.model == "untrained" else study.pipe.model


def _output(study: Study, row: Row, source: Analysis, profile: Profile, model: Callable) -> Analysis:
    match row.decoder:
        case "none":
            return source
        case "baseline":
            return model(source)
        case "pipeline":
            return study.pipe(source, profile=profile, seed=study.seed, **row.options).output
        case "paper":
            plan = plan_paper(source.lead, profile.tunes, profile.recipe.events, study.seed, **row.options)
            return rewrite(source, decoded(plan, model) if row.pretrained else plan.run(model)[0], as_written=True)
        case "plan":
            options = Options.parse(seed=study.seed)
            take = plan_default(source, Taste(profile.favorites), options, **row.options).run(model)
            return Result.of(source, take, profile, options, []).output
