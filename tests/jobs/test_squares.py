import numpy as np
from chispa import assert_df_equality

import tastegraph
from benchmarks.usual_spark import three_way_join
from fixtures import as_pairs, random_plays, tuples, write
from tastegraph.jobs.squares import squares
from tastegraph.settings import load


def test_the_worked_example_from_kdd_cup_files(spark, tmp_path):
    files = {"trainIdx2.txt": "A|3\n1\t20\n2\t100\n4\t80\nB|2\n2\t90\n3\t50\n", "testIdx2.txt": "B|2\n4\n9\nC|1\n1\n"}
    manifest = tastegraph.run(write(tmp_path / "in", files), tmp_path, only="love,ratings", spark=spark)
    tables, nothing = tastegraph.open(tmp_path), (0,) * 16
    assert tuples(tables.table("squares")) == [
        ("B", "4", *[0] * 7, 1, *[0] * 7, 0.5),
        ("B", "9", *nothing),
        ("C", "1", *nothing),
    ]
    assert manifest.jobs["love"].reason == "there are too few loved and unrated or hated items to learn from"
    ratings = tables.table("rating_predictions")["rating"].to_numpy()
    assert len(ratings) == 3 and ((ratings >= 20) & (ratings <= 100)).all()


def test_small_blocks_equal_the_three_way_join(spark):
    ratings = as_pairs(spark, random_plays(4, 70, 30, 0.3)).withColumnRenamed("plays", "rating")
    pairs = as_pairs(spark, np.random.default_rng(0).random((75, 33)) < 0.15).drop("plays")
    settings = load(None, {"ratings.love_from": 20, "memory": {"block_mb": 0.003, "task_mb": 0.02}})
    expected = three_way_join(ratings, pairs, 20)
    found = squares(ratings, pairs, settings).select(expected.columns)
    assert_df_equality(found, expected, ignore_row_order=True, ignore_nullable=True)


def test_without_pairs_each_users_best_neighbours_are_counted(lastfm):
    tables = tastegraph.open(lastfm)
    counted = tables.table("squares").select(["user", "item", "c7"])
    assert len(counted) == 5 * 1892 and np.mean(counted["c7"].to_numpy() > 0) > 0.9
    assert not len(counted.join(tables.table("plays"), ["user", "item"], join_type="inner"))
