import shutil

import pandas as pd

CITY = "--world", "city", "--ticks", 2400


def test_a_result_folder_notices_that_the_map_has_changed(cli, root, tmp_path):
    town = tmp_path / "town.graphml"
    shutil.copy(root / "models" / town.name, town)
    command = "evaluate", *CITY, "--map", town, "--mission", "taxi", "--jobs", 1
    command += "--agents", "bold,period:60", "--trials", 2, "-o", "out"
    first = cli(*command)
    assert (first.status, first.err.count("no speed limit")) == (0, 1)
    rows = pd.read_csv("out/trials.csv")
    assert len(rows) == 4
    assert {"time_per_job", "missed_jobs", "distance", "forced_stops"} <= set(rows)
    town.write_text(town.read_text().replace("20 mph", "25 mph"))
    assert "have changed" in cli(*command).err


def test_a_learned_table_drives_in_a_replay(cli, root, tmp_path):
    town = tmp_path / "town.graphml"
    text = (root / "models" / town.name).read_text().replace("Street", "&lt;script&gt;Street")
    town.write_text(text)
    learn = "learn", *CITY, "--map", town, "--decisions", 5000, "--jobs", 1, "-o", "table.npz"
    assert cli(*learn).status == 0
    town.write_text(text.replace("20 mph", "25 mph"))
    watched = cli("watch", *CITY, "--map", town, "--agents", "bold,table.npz", "-o", "replay.html")
    assert watched.status == 0
    assert "table.npz" in watched.err
    page = (tmp_path / "replay.html").read_text()
    assert "ending at" in page and "<script>Street" not in page
