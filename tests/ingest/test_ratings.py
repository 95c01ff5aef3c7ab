"""A rating scale is decided from all ratings, and a log with ratings is read as ratings."""

import pytest

from fixtures import tuples
from tastegraph import UserError


def make_ratings(ratings):
    return "user,item,rating\n" + "".join(f"u{index},x,{rating}\n" for index, rating in enumerate(ratings))


def test_an_outlier_is_rejected_in_a_file_of_any_name(run_ingest):
    output = run_ingest({"export.csv": make_ratings([1, 2, 3, 4, 5] * 10 + [99])}, "export.csv")
    assert output.manifest.jobs["ingest"].summary["scale"] == {"lowest": 1, "love_from": 4, "highest": 5}
    assert len(output.table("plays")) == 20 and len(output.table("ratings")) == 50
    assert tuples(output.table("rejected"), "text", "reason") == [("u50,x,99", "rating is outside the scale of 0 to 5")]


@pytest.mark.parametrize(
    ("ratings", "rejected_count"),
    [([1, 3, 5] * 20 + [-1, 10], 2), (list(range(0, 101, 5)) * 2 + [999], 1), ([1] * 50 + [-1], 0), (range(1, 11), 0)],
)
def test_only_a_few_ratings_outside_a_usual_scale_are_outliers(read_input, ratings, rejected_count):
    assert read_input({"ratings.csv": make_ratings(ratings)}, "ratings").reasons.total() == rejected_count


def test_two_scales_in_one_column_need_the_setting(read_input):
    files = {"ratings.csv": make_ratings([1, 2, 3, 4, 5, 80, 90])}
    with pytest.raises(UserError, match=r"ratings\.scale"):
        read_input(files, "ratings")
    assert read_input(files, "ratings", settings={"ratings.scale": "1-5"}).reasons.total() == 2


@pytest.mark.slow
def test_a_stated_scale_sets_where_love_starts(run_ingest):
    output = run_ingest({"ratings.csv": make_ratings([2, 5, 8])}, **{"ratings.scale": [0, 10]})
    assert tuples(output.table("plays"), "user") == [("u2",)]


def test_a_log_with_counts_and_some_ratings_is_both_inputs(load_rows):
    actual = load_rows({"plays.csv": "user,item,plays,rating\na,x,3,\na,y,2,1\n"})
    assert actual == {"plays": [("x", "3", "a"), ("y", "2", "a")], "ratings": [("y", "1.0", "a")]}


def test_a_look_back_applies_to_ratings_that_stand_in_for_plays(run_ingest):
    files = {"ratings.csv": "user,item,rating,time\na,old,5,2020-01-01\na,new,5,2024-01-01\nb,old,5,2024-01-02\n"}
    output = run_ingest(files, only="recommend", **{"plays.look_back_days": 7, "recommend.model": "popular"})
    assert tuples(output.table("plays"), "user", "item") == [("a", "new"), ("b", "old")]
    assert tuples(output.table("recommendations"), "user", "item") == [("b", "new")]


def test_a_duration_that_may_have_a_thousands_mark_is_rejected(read_input):
    validated = read_input({"plays.csv": "user,item,ms_played\na,x,215.000\na,x,215.431\na,y,215000.0\n"})
    assert validated.reasons == {"ms_played is ambiguous": 2} and validated.skip_count == 0
