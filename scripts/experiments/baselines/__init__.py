"""The paper's three other baselines, small. docs/experiments.md says where their descriptions left room to guess."""

from baselines.baseline import Baseline
from baselines.cyclegan import CycleGAN
from baselines.popmag import PopMAG
from baselines.ttm import TTM

BASELINES: dict[str, type[Baseline]] = {"popmag": PopMAG, "cyclegan": CycleGAN, "ttm": TTM}
