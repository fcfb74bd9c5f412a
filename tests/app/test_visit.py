"""A visit with the packaged base, which, unlike the tests' own, is sure of what it writes."""

from itertools import combinations

from upmt_hf import UPMTPipeline
from upmt_hf.app import limits
from upmt_hf.app.host import Host
from upmt_hf.generation.takes import LEAST_DIFFERENCE, differing


def test_each_take_of_the_example_differs_clearly_from_the_others():
    visit, takes = Host(UPMTPipeline.from_pretrained()).admit("ann"), []
    for index in range(limits.TAKES):
        visit.change(visit.state.with_take(index))
        visit.settle()
        takes.append(visit.take.result.take)
    assert min(differing(*pair) for pair in combinations(takes, 2)) >= LEAST_DIFFERENCE
