import gzip
import math
import shutil
from itertools import combinations

import networkx as nx
import pytest

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.formats import roads as graphml
from bdi_pomdp.formats.roads import map_content, parse_road_map
from bdi_pomdp.worlds.city.world import City

NODES = """<node id="a"><data key="x">0</data><data key="y">0</data></node>
<node id="b"><data key="x">30</data><data key="y">40</data></node>"""


def edge(source="a", target="b", **values):
    values = {"length": 100, "maxspeed": 50, **values}
    data = "".join(f'<data key="{key}">{text}</data>' for key, text in values.items())
    return f'<edge source="{source}" target="{target}">{data}</edge>'


def document(edges=edge(), nodes=NODES, head="", keys=""):  # noqa: B008
    """The given edges are on line 4, after a road from b to a."""
    return f"""{head}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}<graph>{nodes}
{edge("b", "a")}
{edges}
</graph></graphml>"""


def parse(text):
    return parse_road_map(text.encode(), "map.graphml")


def road(**values):
    return parse(document(edge(**values))).graph["a"]["b"][0]


@pytest.mark.parametrize(
    ("text", "speed"),
    [
        ("30", 30),
        ("30.0 km/h", 30),
        ("25 MPH", 40.2336),
        ("7,5", 7.5),
        ("['30', '40']", 35),
        ("['20 mph', nan, 'signals']", 32.18688),
        ("60|80", 70),
        ("30;40", 35),
        *((none, 50) for none in ["", "nan", "None", "DE:urban", "0", "[]"]),
    ],
)
def test_speed_limits_as_they_are_tagged(text, speed):
    assert road(maxspeed=text)["speed_kph"] == pytest.approx(speed)


def test_a_speed_from_osmnx_outranks_the_tag():
    assert road(speed_kph="42.5", maxspeed=30)["speed_kph"] == 42.5


@pytest.mark.parametrize(
    ("text", "length"), [(" 12.5 ", 12.5), ("[10, '2.5']", 12.5), ("0", 0), ("", 50), ("nan", 50)]
)
def test_lengths(text, length):
    assert road(length=text)["length"] == length


def test_a_missing_length_in_degrees_is_measured_on_the_globe():
    # A thousandth of a degree of longitude is 111.2 m at the equator, and half of that at 60°.
    nodes = NODES.replace('"y">0', '"y">60').replace(">40<", ">60<").replace(">30<", ">0.001<")
    graph, notes = parse(document(edge(length=""), '<data key="crs">epsg:4326</data>' + nodes))
    assert graph["a"]["b"][0]["length"] == pytest.approx(55.6, abs=0.01)
    assert notes == ("map.graphml: 1 of 2 roads have no length; the straight line was used",)


def test_a_key_has_a_name_and_may_have_a_default():
    keys = '<key id="d0" for="edge" attr.name="Speed_kph"><default>20</default></key>'
    graph, _ = parse(document(edge() + edge(d0=70), keys=keys))
    assert [each["speed_kph"] for each in graph["a"]["b"].values()] == [20, 70]


def test_the_town_reads_as_osmnx_reads_it(root, tmp_path):
    with pytest.warns(Note, match="37 of 167 roads have no speed limit; the mean for their type"):
        roads = City(map=shutil.copy(root / "models" / "town.graphml", tmp_path)).roads
    assert (roads.junctions, len(roads.end), sum(roads.signal)) == (50, 167, 5)
    # The sum of travel_time after add_edge_speeds and add_edge_travel_times in OSMnx 2.1.2.
    assert sum(roads.seconds) == pytest.approx(6143.677, abs=0.01)
    assert roads.address(roads.centre) == "High Street at Left Bank"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("utf-8", "utf-16").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("?>", '?><!DOCTYPE graphml SYSTEM "graphml.dtd">').encode(),
    ],
)
def test_a_map_saved_another_way_is_the_same(root, tmp_path, save):
    town = (root / "models" / "town.graphml").read_text()
    (tmp_path / "saved").write_bytes(save(town))
    graph, _ = parse_road_map(map_content(tmp_path / "saved"), "saved")
    assert nx.utils.graphs_equal(graph, parse(town).graph)


@pytest.mark.parametrize(("east", "north"), [("long", "lat"), ("Longitude", "Latitude")])
def test_degrees_go_by_several_names(east, north):
    nodes = NODES.replace('"x"', f'"{east}"').replace('"y"', f'"{north}"')
    graph, _ = parse(document(nodes=nodes.replace(">30<", ">0<").replace(">40<", ">0.01<")))
    assert graph.nodes["b"] == {"signal": False, "x": 0, "y": pytest.approx(1111.95, abs=0.01)}


def test_a_group_s_nodes_and_edges_belong_to_the_map():
    group = f'<node id="group"><graph>{NODES}{edge()}</graph></node>'
    graph, notes = parse(document("", group))
    assert nx.utils.graphs_equal(graph, parse(document()).graph) and not notes


def test_of_a_disconnected_map_the_largest_part_is_used():
    graph, notes = parse(document(edge() + edge("a", "c"), NODES + '<node id="c"/><node id="d"/>'))
    assert list(graph) == ["a", "b"]
    assert "disconnected" in notes[0] and notes[0].endswith("2 of 4 junctions")


def test_a_plain_undirected_graph_is_laid_out_by_its_lengths(tmp_path):
    graph = nx.path_graph(5)
    nx.set_edge_attributes(graph, 100, "length")
    nx.write_graphml(graph, tmp_path / "plain.graphml")
    with pytest.warns(Note, match="4 of 4 roads have no speed limit; 40 km/h was used"):
        roads = City(map=tmp_path / "plain.graphml").roads
    assert (roads.seconds, roads.centre, roads.address(2)) == ([9] * 8, 2, "junction 2")
    for one, other in combinations(range(5), 2):
        assert math.isclose(roads.distance(one, other), 100 * (other - one), rel_tol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document(edge(length=-3)), "line 4: length -3 is negative"),
        (document(edge(length="[5, -3]")), "line 4: length -3 is negative"),
        (document(edge(length="1,234")), "line 4: length should be a number .* not '1,234'"),
        (document(edge(length="inf")), "line 4: length should be a number"),
        (document(edge(maxspeed="-30")), "line 4: maxspeed should be from 0.1 to 1,000"),
        (document(edge(target="z")), "line 4: the edge's target 'z' is no node"),
        (document('<edge source="a"/>'), "line 4: the edge has no target"),
        (document('<node id="a"/>'), "line 4: node 'a' was already on line 1"),
        (document("<node/>"), "line 4: the node has no id"),
        (document("</graph><graph>"), "line 4: the file holds a second graph"),
        (document("<a>" * 200), "line 4: elements are nested"),
        (document(edge(length=""), NODES + '<node id="c"/>'), "line 4: the road has no length"),
        (document(nodes=NODES.replace("30", "east")), "line 2: x should be a number"),
        (document(""), "no two of its 2 junctions can be driven between both ways"),
        (document()[:-20], "line 4: this is not well-formed XML"),
        ("<?xml version='1.0' encoding='runes'?><graphml/>", "unknown encoding 'runes'"),
        ("", "line 1: this is not well-formed XML"),
        ("<osm></osm>", "begins with <osm>, not <graphml>"),
        ("<graphml><graph/></graphml>", "the map has no roads"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=f"^map.graphml.*{message}"):
        parse(text)


def test_entities_are_neither_expanded_nor_read(tmp_path):
    (tmp_path / "length.txt").write_text("77")
    (tmp_path / "outside.dtd").write_text('<!ENTITY long "77">')
    for doctype in (
        '[<!ENTITY short "7"><!ENTITY long "&short;&short;">]',
        f'[<!ENTITY long SYSTEM "{(tmp_path / "length.txt").as_uri()}">]',
        f'SYSTEM "{(tmp_path / "outside.dtd").as_uri()}"',
    ):
        with pytest.raises(InputError, match=r"may not declare entities|undefined entity"):
            parse(document(edge(length="&long;"), head=f"<!DOCTYPE graphml {doctype}>"))
    assert road(name="Bread &amp; Butter")["name"] == "Bread & Butter"


def test_limits_of_size(tmp_path, monkeypatch):
    monkeypatch.setattr(graphml, "MAX_JUNCTIONS", 1)
    with pytest.raises(InputError, match="over the limit of 1 junctions"):
        parse(document())
    monkeypatch.setattr(graphml, "MAX_BYTES", 100)
    (tmp_path / "packed").write_bytes(gzip.compress(b" " * 101))
    with pytest.raises(InputError, match="over the limit of 100 bytes"):
        map_content(tmp_path / "packed")
    with pytest.raises(InputError, match="it is not a file"):
        map_content(tmp_path)
