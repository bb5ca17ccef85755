import random
import re
from itertools import combinations, pairwise

import pytest

from filebell.web.console.drawing import MOST_TASKS, draw


def random_needs(seed):
    chance, needs = random.Random(seed), {}
    for number in range(chance.choice([1, 3, 12, 60])):
        near = [*needs][-chance.choice([2, 8, 60]) :]
        before = chance.sample(near, min(len(near), chance.randint(0, 3)))
        needs[f"t{number}"] = {name: chance.choice(["succeeded", "failed"]) for name in before}
    return needs


@pytest.mark.parametrize("seed", range(30))
def test_no_box_covers_another_or_a_link_and_links_point_onwards(seed):
    drawing = draw(needs := random_needs(seed))
    (width, height), corners, axis = drawing.box, drawing.corners, int(drawing.downwards)
    assert corners.keys() == needs.keys()
    for x, y in corners.values():
        assert (0 < x < drawing.width - width, 0 < y < drawing.height - height) == (True, True)
    for (x, y), (x2, y2) in combinations(corners.values(), 2):
        assert abs(x - x2) > width or abs(y - y2) > height
    wanted = {(other, name, link) for name in needs for other, link in needs[name].items()}
    assert {link[:3] for link in drawing.links} == wanted
    for first, second, _, path in drawing.links:
        assert corners[first][axis] < corners[second][axis]
        points = [(int(x), int(y)) for x, y in re.findall(r"(\d+),(\d+)", path)]
        for x, y in (((a[0] + b[0]) / 2, (a[1] + b[1]) / 2) for a, b in pairwise(points)):
            assert not any(
                0 < x - cx < width and 0 < y - cy < height for cx, cy in corners.values()
            )


def test_a_long_chain_runs_down_and_a_wide_fan_across_so_that_both_fit():
    chain = draw({"t0": {}} | {f"t{n + 1}": {f"t{n}": "succeeded"} for n in range(59)})
    fan = draw({"t": {}} | {f"t{n}": {"t": "succeeded"} for n in range(59)})
    assert (chain.downwards, chain.scale, fan.downwards, fan.scale) == (True, 1, False, 1)


def test_links_are_uncrossed():
    corners = draw({"a": {}, "b": {}, "c": {"b": "failed"}, "d": {"a": "failed"}}).corners
    assert (corners["a"][1], corners["b"][1]) == (corners["d"][1], corners["c"][1])


def test_too_many_tasks_or_links_are_not_drawn():
    assert draw({f"t{n}": {} for n in range(MOST_TASKS + 1)}) is None
    assert draw({f"t{n}": {f"t{m}": "failed" for m in range(n)} for n in range(60)}) is None
