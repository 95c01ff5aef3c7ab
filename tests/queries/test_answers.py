import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import tastegraph
from tastegraph import UserError
from tastegraph.cli import app


@pytest.fixture(scope="module")
def answers(service):
    return tastegraph.open(service)


def test_a_name_wins_over_an_id_and_the_answer_mentions_the_other(answers):
    answer = answers.related("311")
    assert answer["item"]["item"] == "5" and "Numbered by NA (id:311)" in answer["notes"][0]
    assert answers.related("id:311")["item"]["name"] == "Numbered"
    assert answers.related("4")["item"]["name"] == answers.related("the quay - davit")["item"]["name"] == "Davit"


def test_names_that_differ_in_case_are_both_offered(answers):
    with pytest.raises(UserError, match=r"Écho by Crosby.* or ÉCHO by null \(id:7\)"):
        answers.related("echo")
    assert "ÉCHO" in answers.related("Écho")["notes"][0]


def test_related_goes_past_the_stored_lists_and_can_leave_out_the_artist(answers):
    def names(**options):
        return [row["name"] for row in answers.related("Capstan", **options)["related"]]

    assert names() == ["Davit", "311", "Anchor", "Bollard", "Écho"]
    assert names(top=2) == ["Davit", "311"]
    assert names(top=2, other_artists=True) == ["311", "Écho"]


def test_a_pair_that_nobody_shares_has_no_nan(answers):
    assert answers.pair("Anchor", "Blocked")["lift"] == 0
    assert answers.pair("Unreleased", "Anchor")["confidence"] is None


def test_recommend_shows_the_history_and_strangers_get_the_fallback(answers):
    answer = answers.recommend("ann")
    assert [(row["name"], row["plays"]) for row in answer["history"]] == [
        ("Anchor", 2),
        ("Bollard", 1),
        ("Numbered", 1),
    ]
    reasons = {reason["name"] for row in answer["recommendations"] for reason in row["because"]}
    assert reasons and reasons <= {"Anchor", "Bollard", "Numbered"}
    stranger = answers.recommend("x'; DROP TABLE")
    assert not stranger["known"] and [row["name"] for row in stranger["recommendations"][:3]] == [
        "Anchor",
        "Bollard",
        "Écho",
    ]


def test_profile(answers):
    assert answers.profile("ann")["top_genre"] == "Hip-Hop"
    assert answers.profile("cat")["genres"] == []
    with pytest.raises(UserError, match="nobody has no plays"):
        answers.profile("nobody")


@pytest.mark.parametrize(
    "question",
    [
        ["stats"],
        ["related", "ÉCHO"],
        ["pair", "Anchor", "Davit"],
        ["profile", "ann"],
        ["recommend", "ann"],
        ["playlist", "Anchor"],
        ["search", "hiphop"],
        ["follows", "bob"],
        ["feed", "bob"],
    ],
)
def test_the_shell_prints_what_python_returns(service, answers, question):
    name, *arguments = question
    printed = CliRunner().invoke(app, [name, str(service), *arguments, "--json", "--run", answers.manifest.run])
    assert json.loads(printed.stdout) == getattr(answers, name)(*arguments)
    table = CliRunner().invoke(app, [name, str(service), *arguments])
    assert table.exit_code == 0 and "──" in table.stdout and "\x1b" not in table.stdout
    assert name != "related" or "[bold]<script>" in table.stdout


def test_a_question_loads_neither_spark_nor_numba(service):
    script = (
        "import sys, tastegraph.cli; tastegraph.cli.app(['related', sys.argv[1], 'Davit'], standalone_mode=False);"
        "assert not {'pyspark', 'py4j', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, service], capture_output=True).returncode == 0


def test_an_output_with_nothing_of_ours_is_a_clear_error(tmp_path):
    with pytest.raises(UserError, match="Nothing is published"):
        tastegraph.open(tmp_path)
    (tmp_path / "latest.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="later tastegraph"):
        tastegraph.open(tmp_path)
