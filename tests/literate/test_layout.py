"""Properties of the wrapping of lines and of the drawing of graphs, on seeded random input."""

import random
from itertools import combinations

import pytest

from jodpy.literate import diagram
from jodpy.literate.listing import Line, Run, Style, rows_of


@pytest.mark.parametrize("seed", range(20))
def test_wrapping_keeps_every_character_with_its_style_and_marks_each_break(seed):
    rng = random.Random(seed)
    pieces = ["a", "long_name" * 9, ", ", "(", " ", "漢字", "e\u0301"]
    runs = [Run("".join(rng.choices(pieces, k=6)), Style(rng.choice("xy"))) for _ in range(9)]

    first, *rest = rows_of([Line(7, runs)], 40)

    assert [first[0].text.strip(), *{row[0].text.strip() for row in rest}] == ["7", "→"]
    assert all(Line(0, row[1:]).width <= 40 for row in (first, *rest))
    shown = [*first[1:], *(run for row in rest for run in row[2:])]
    assert [(letter, run.style) for run in shown for letter in run.text] == [
        (letter, run.style) for run in runs for letter in run.text
    ]


@pytest.mark.parametrize("seed", range(12))
def test_any_graph_fits_the_page_with_no_box_on_another(seed):
    rng = random.Random(seed)
    names = [f"{'w' * rng.randrange(1, 45)}{number}" for number in range(rng.choice([2, 8, 40, 150]))]
    uses = {name: sorted(set(rng.choices(names, k=rng.randrange(5))) - {name}) for name in names}
    uses[names[0]] = [names[1]]
    nodes = {name: diagram.Node(name, name, "function", name == names[0]) for name in names}

    drawn = diagram.draw("words", nodes, uses)

    assert drawn.width <= diagram.MAX_WIDTH
    assert drawn.height <= diagram.MAX_HEIGHT + 3
    assert names[0] in [node.anchor for node in drawn.nodes]
    connected = {word for name in names if uses[name] for word in (name, *uses[name])}
    assert len(drawn.nodes) + drawn.left_out == len(connected)
    for one, other in combinations(drawn.nodes, 2):
        assert abs(one.y - other.y) > 1.6 or one.x + one.width < other.x or other.x + other.width < one.x


def test_an_edge_that_a_longer_path_implies_is_counted_and_not_drawn():
    uses = {"a": ["b", "c"], "b": ["c"], "c": []}

    drawn = diagram.draw("words", {name: diagram.Node(name, name, "function", False) for name in uses}, uses)

    assert (drawn.edges.count("M"), drawn.implied) == (2, 1)
    assert [node.label for node in sorted(drawn.nodes, key=lambda node: node.x)] == ["a", "b", "c"]
