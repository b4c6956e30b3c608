import base64
import html
import re

import numpy as np
import pandas as pd
import pytest
from learn.small_worlds import Workshop

import bdi_pomdp as bp

HOSTILE = "<script>$x$</script>"


def pictures(page):
    return [base64.b64decode(each).decode() for each in re.findall(r"base64,([^\"]+)", page)]


def test_a_world_s_report(cli, tmp_path):
    world = "learn.small_worlds:Workshop"
    flags = "--decisions", 8000, "--jobs", 1, "--report", tmp_path / "r.html", "--json"
    result = cli("learn", "--world", world, *flags).json
    page = (tmp_path / "r.html").read_text()
    assert result["verdict"] in html.unescape(page)
    assert all(f"<td>{name}</td>" in page for name in result["scores"] if name != "learned")
    where, curve = pictures(page)
    assert "deliberate" in where
    assert "decisions simulated" in curve


def test_a_log_s_report_keeps_text_as_text(tmp_path):
    dice, rows = np.random.default_rng(0), 1500
    kind, gap = dice.choice([HOSTILE, "plain"], rows), dice.random(rows)
    gap[::5] = np.inf
    choice = dice.random(rows) < 0.12
    reward = choice * np.where((kind == HOSTILE) & (gap > 0.5), 1, -1)
    frame = pd.DataFrame({HOSTILE: kind, "gap": gap, "choice": choice, "reward": reward})
    learned = bp.learn(logs=frame.assign(episode=0, duration=1), report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page
    assert f"{HOSTILE} is" in html.unescape(page)
    assert str(learned.gain) in page
    where, curve = pictures(page)
    assert "<!-- gap -->" in where
    assert "<!-- ∞ -->" in where
    assert "decisions logged" in curve


def test_one_row_has_a_report(tmp_path):
    row = {"episode": [0], "x": [1.5], "choice": ["act"], "reward": [0], "duration": [1]}
    bp.learn(logs=pd.DataFrame(row), report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "too little data to estimate" in page
    assert not pictures(page)


def test_a_report_replaces_nothing_else(tmp_path):
    (notes := tmp_path / "notes.py").write_text("precious")
    with pytest.raises(bp.InputError, match=r"end the name in \.html"):
        bp.learn(Workshop, report=notes)
    (log := tmp_path / "log.html").write_text("precious")
    with pytest.raises(bp.InputError, match="would overwrite"):
        bp.learn(logs=log, report=log)
    assert notes.read_text() == log.read_text() == "precious"
