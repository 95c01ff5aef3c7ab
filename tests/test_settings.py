import pickle
from pathlib import Path

import pytest

from tastegraph import UserError
from tastegraph.settings import load, parse_assignments


def test_assignments_override_the_file_and_take_their_settings_types(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text("\ufeffseed = 3\r\n[als]\r\nrank = 8\r\nalpha = 2\r\n")
    given = ["als.rank=16", "input.plays.user=007", 'profiles.genres=["80s"]', 'profiles.aliases={"a.b"="c"}']
    settings = pickle.loads(pickle.dumps(load(file, parse_assignments(given))))
    assert (settings.seed, settings.als.rank, settings.als.alpha, settings.input.plays.user) == (3, 16, 2, "007")
    assert (settings.profiles.genres, settings.profiles.aliases) == (["80s"], {"a.b": "c"})


def test_the_input_aliases_is_a_section_like_any_other(tmp_path):
    (file := tmp_path / "settings.toml").write_text('[input.aliases]\npath = "a.csv"\n')
    settings = load(file, {"input": {"aliases": {"item": "old"}}, "ratings.scale": "1-5"})
    expected = {"input.aliases.path": "a.csv", "input.aliases.item": "old", "ratings.scale": (1, 5)}
    assert settings.assignments() == expected


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("als.rnak=3", "no setting als.rnak. Did you mean als.rank?"),
        ("asl.rank=3", "no setting asl.rank. Did you mean als.rank?"),
        ("als.rank=0", "als.rank cannot be '0'"),
        ("als.alpha=nan", "als.alpha cannot be"),
        ("recommend.model=best", "'neighbours' or 'popular'"),
        ("input.plays.encoding=klingon", "no such encoding"),
        ("svd={rank=3,max_error=0.5}", "only one of the two"),
        ("input.plays.time_zone=BST", "such as Europe/London"),
        ("input.plays.separator=ab", "one punctuation character"),
        ("ratings.scale=[5, 1]", "lowest rating must come first"),
        ("als=3", "such as als.rank"),
        ("als.rank", "has no value"),
    ],
)
def test_a_wrong_setting_gets_one_line(assignment, message):
    with pytest.raises(UserError) as error:
        load(None, parse_assignments([assignment]))
    assert message in str(error.value) and "\n" not in str(error.value)


def test_the_example_settings_load():
    assert load(Path(__file__).parents[1] / "conf" / "example.toml").associations.min_coplays == 3
