import json

import numpy as np
import pytest

from tests.real_data import data_file, labelled_set
from tests.tracks import add_examples, add_line, add_simulated, assert_segments_tile, at_minutes
from trajseg_db.core import evaluation
from trajseg_db.core.segmenter import Training
from trajseg_db.core.simulation import simulate


@pytest.fixture
def boats(db):
    boats = simulate(3, 900)
    add_simulated(db, "boats", boats, labelled=boats.track < 2)


def outcome(db, action):
    return db.value("SELECT outcome FROM trajseg.runs WHERE action = %(action)s", action=action)


def test_evaluating_an_imported_file_follows_the_protocol(cli, db):
    cli("import", data_file("labelled/hurricanes.csv.gz"), "--dataset", "storms")
    ran = cli(
        "evaluate", "storms", "--method", "wkmeans", "--method", "rgrasp", "--features", "wind", "--json"
    )
    other, best = rows = json.loads(ran.out)
    expected = evaluation.evaluate("rgrasp", Training(*labelled_set("hurricanes"), ("wind",), True))
    assert best["fold_auc"] == expected.per_fold("auc").tolist()
    assert np.sum(best["confusion"]) == 9 * 1990
    assert (other["against"], best["t"]) == ("rgrasp", None)
    assert other["t"] > 2.82 and other["p"] < 0.02
    assert outcome(db, "evaluate") == {"results": rows}
    assert db.value("SELECT count(*) FROM trajseg.segmentations") == 0


def test_the_table_has_every_method_and_label(cli, boats):
    out = cli("evaluate", "boats", "--method", "all", "--set", "radius_m=80").out
    for word in (
        "learned",
        "rgrasp",
        "grasp-uts",
        "wkmeans",
        "cb-smot",
        "db-smot",
        "spd",
        "in port",
        "2 folds",
    ):
        assert word in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--method", "magic"), "no method 'magic'"),
        (("--method", "rgrasp", "--method", "spd", "--set", "radius=5"), "no setting 'radius'"),
        (("--method", "rgrasp", "--method", "spd", "--set", "radius_m=far"), "not a number"),
        (("--features", "depth"), "no feature 'depth'"),
    ],
)
def test_bad_options_are_refused_before_any_work(cli, db, boats, options, message):
    assert message in cli("evaluate", "boats", *options, status=1).err
    assert db.value("SELECT count(*) FROM trajseg.runs") == 0


@pytest.mark.parametrize("command", ["evaluate", "features"])
def test_two_labels_are_needed(cli, db, command):
    add_line(db, "walk", range(20), range(20))
    assert "there are none" in cli(command, "walk", status=1).err
    add_examples(db, "walk", ["a"], at_minutes([0]), at_minutes([9]), ["slow"])
    assert "two labels" in cli(command, "walk", status=1).err


def test_rgrasp_uses_the_features_that_the_ranking_selects(cli, db, boats):
    ranking = json.loads(cli("features", "boats", "--json").out)
    scores = [row["chi_squared"] for row in ranking]
    assert len(ranking) == 4 * 3 + 2 and scores == pytest.approx(sorted(scores, reverse=True))
    selected = [row for row in ranking if row["is_selected"]]
    assert selected[-1]["auc"] == max(row["auc"] for row in ranking)
    assert outcome(db, "features") == {"ranking": ranking}
    cli("train", "boats", "--method", "rgrasp")
    assert set(outcome(db, "train")["segment_features"].split(", ")) == {row["feature"] for row in selected}
    assert ranking[0]["feature"] in cli("features", "boats").out


@pytest.mark.parametrize("method", ["grasp-uts", "wkmeans", "cb-smot", "db-smot"])
def test_each_competitor_segments_a_dataset(cli, db, boats, method):
    cli("segment", "boats", "--method", method)
    assert_segments_tile(db, "boats")
    labels = {row["label"] for row in db.rows("SELECT label FROM trajseg.segments")}
    assert labels == ({"stop", "move"} if "smot" in method else {"fishing", "in port", "steaming"})
