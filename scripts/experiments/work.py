"""The tasks of a run. Each is independent, and leaves its result in the study's folder."""

from copy import deepcopy
from dataclasses import dataclass

import safetensors.torch
from backbones import BACKBONES
from measures import measure
from pairs import Pair, song
from rows import Row, Tuning
from small_models import Opinion, pretrained
from study import Study
from torch import nn

from upmt_hf.editing.rewrite import rewrite
from upmt_hf.files import write_atomically
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import Analysis
from upmt_hf.options import DEFAULT_STRENGTH, Options
from upmt_hf.pipeline import MEMORY
from upmt_hf.profile.profile import Profile
from upmt_hf.training.personalize import fine_tune, personalize


@dataclass(frozen=True)
class Pretrain:
    """Pre-train one backbone."""

    backbone: str

    def __call__(self, study: Study) -> None:
        model = pretrained(self.backbone, study.corpus.train, study.corpus.weights, study.scale.tokens, study.seed)
        write_atomically(study.backbone_path(self.backbone), safetensors.torch.save(model.state_dict()))


@dataclass(frozen=True)
class Transfer:
    """Run one tuning of one favorite through some rows and inputs."""

    jobs: list[tuple[Row, Pair]]

    def __call__(self, study: Study) -> None:
        tuning, favorite = self.jobs[0][0].tuning, self.jobs[0][1].favorite
        liked, others = song(favorite), [song(path) for path in study.favorites if path != favorite]
        profile, model = _tuned(study, tuning, self.jobs[0][1])
        for row, pair in self.jobs:
            output = _output(study, row, song(pair.input), profile, model)
            record = {"measures": measure(output, song(pair.input), liked, others), "losses": profile.losses}
            study.store(row, pair, output.song.file.raw, record | {"pitches": output.lead.pitches.tolist()})


def pending(study: Study, rows: list[Row], redo: bool = False) -> tuple[list[Pretrain], list[Transfer]]:
    """The tasks that these rows still need. The transfers wait for the pre-training."""
    groups: dict[object, list[tuple[Row, Pair]]] = {}
    for row in rows:
        for pair in study.pairs_of(row):
            if redo or not study.load(row, pair):
                groups.setdefault((row.tuning, pair.favorite), []).append((row, pair))
    backbones = [row.tuning.backbone for row in rows if row.tuning and row.tuning.backbone]
    untrained = [Pretrain(name) for name in backbones if not study.backbone_path(name).is_file()]
    return untrained, [Transfer(jobs) for jobs in groups.values()]


def load_backbone(study: Study, name: str) -> nn.Module:
    """A backbone as `Pretrain` left it."""
    model = BACKBONES[name]()
    model.load_state_dict(safetensors.torch.load_file(study.backbone_path(name)))
    return model.eval()


def _tuned(study: Study, tuning: Tuning | None, pair: Pair) -> tuple[Profile, nn.Module]:
    """A favorite's profile, and the model that decodes for it."""
    leads = [song(pair.favorite).lead]
    if tuning is None:
        base = deepcopy(study.pipe.model)
        base.config.sliding_window = min(MEMORY, base.config.sliding_window)  # as a tuned model's
        return Profile(leads), base
    recipe = study.recipe(tuning)
    if tuning.backbone:
        model = load_backbone(study, tuning.backbone)
        return Profile(leads, recipe, losses=tuple(fine_tune(model, leads, recipe))), model
    folder = study.folder / "profiles" / study.tuning_key(tuning, pair.favorite)
    if not (folder / "adapter_model.safetensors").is_file():
        personalize(study.pipe.base, leads, recipe).save_pretrained(folder)
    profile = Profile.from_pretrained(folder)
    return profile, study.pipe.tuned_model(profile)


def _output(study: Study, row: Row, source: Analysis, profile: Profile, model: nn.Module) -> Analysis:
    match row.decoder:
        case "none":
            return source
        case "pipeline":
            return study.pipe(source, profile=profile, seed=study.seed, **row.options).output
        case "paper":
            plan = plan_paper(source.lead, profile.tunes, profile.recipe.events, study.seed, **row.options)
        case "search" | "rules":
            options = Options(strength=row.options.get("strength", DEFAULT_STRENGTH), seed=study.seed)
            plan = plan_default(source, Taste(profile.tunes), options, without=row.options.get("without", ()))
    if row.tuning and row.tuning.backbone:
        return rewrite(source, plan.run(None, [Opinion(model)])[0])
    return rewrite(source, plan.run(None if row.decoder == "rules" else model)[0])  # type: ignore[arg-type]
