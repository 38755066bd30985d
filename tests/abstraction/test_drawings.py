"""Drawings hold the graph's states and edges, and users' text stays text."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import algolearn as al

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
HOSTILE = ['"]; x -> y [label="', "<script>alert(1)</script>", "\\N &amp; {a|b}", "%%{init}%% `x`"]


@pytest.mark.parametrize("level", al.graph.LEVELS)
@pytest.mark.parametrize("name", ["insertion_sort", "heap_sort", "top_down_merge_sort"])
def test_every_state_and_edge_is_drawn(name, level):
    nodes = al.at_level(al.programs.ALL[name], level).graph.nodes
    states, diagram = list(nodes), al.draw(al.programs.ALL[name], level)
    edges = {(state, to) for state, node in nodes.items() for to in node.successors}
    drawn = re.findall(r"n(\d+) -\.?->\S* .*?n(\d+)$", diagram.mermaid(), re.MULTILINE)
    assert {(states[int(a)], states[int(b)]) for a, b in drawn} == edges
    in_dot = {
        (states[int(a)], states[int(b)])[:: -1 if "dir=back" in style else 1]
        for a, b, style in re.findall(r"n(\d+) -> n(\d+)(.*)", diagram.dot())
        if "dotted" not in style
    }
    assert in_dot == edges


def test_a_drawing_shows_operations_and_predicates():
    lines = [line for node in al.draw(al.programs.insertion_sort).nodes for line in node.lines]
    assert {"key = a[i]", "a[j] = a[j - 1]", "j > 0 and a[j-1] > key ?"} <= set(lines)


def test_a_drawing_shows_learned_rules_in_place_of_predicates():
    program = al.programs.insertion_sort
    # Sorted input never moves a key, so one branch is never seen.
    model = al.fit(al.sample(program, [list(range(n)) for n in range(2, 9)], 256, seed=0), "rules")
    diagram = al.draw(program, "statements", model)
    assert sum("learned" in node.caption for node in diagram.nodes) == 2
    assert "never" in [edge.label for edge in diagram.edges]
    with pytest.raises(al.InputError, match="fitted on insertion_sort, not on heap_sort"):
        al.draw(al.programs.heap_sort, model=model)


def hostile_diagram():
    return al.draw(al.Traces([[0]] * 4, HOSTILE, HOSTILE[1:] + HOSTILE[:1]))


def test_names_stay_text_in_mermaid():
    labels = re.findall(r'^  n\d+\["([^"<>`%]*)"\]$', hostile_diagram().mermaid(), re.MULTILINE)
    decoded = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels]
    assert sorted(decoded) == sorted(HOSTILE)


@needs_graphviz
def test_names_stay_text_in_svg():
    picture = ElementTree.fromstring(hostile_diagram().svg())
    assert set(HOSTILE) <= {text.text for text in picture.findall(".//{*}text")}
    assert len(picture.findall(".//{*}g[@class='edge']")) == 4


@needs_graphviz
def test_a_program_displays_in_a_notebook():
    assert "sift_down" in "".join(
        ElementTree.fromstring(al.programs.heap_sort._repr_html_()).itertext()
    )


def test_without_graphviz_svg_says_what_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(al.BackendError, match="Graphviz"):
        al.draw(al.programs.heap_sort).svg()
    assert "Graphviz" in al.programs.heap_sort._repr_html_()
