"""Stored runs from before an erasure or a block."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import tastegraph
from fixtures import list_run_ids, write
from tastegraph import UserError

pytestmark = pytest.mark.slow

ERASURE = {"erased.csv": "user\n7\n"}


def test_a_rollback_to_an_erased_user_needs_force_and_the_run_is_deleted_after_30_days(spark, run_pipeline, output):
    run_pipeline("erasing", ERASURE)
    assert tastegraph.publish(output, "before", spark=spark).run == "before"
    with pytest.raises(UserError, match=r"holds a user who has been erased.*--run-id with --force"):
        tastegraph.publish(output, "with", spark=spark)
    assert tastegraph.publish(output, "with", force=True, spark=spark).run == "with"

    path = output / "runs/with/erasure.json"
    for age_days, expected in ((29, ["before", "erasing", "with"]), (31, ["before", "erasing"])):
        erasure_time = datetime.now(UTC) - timedelta(age_days)
        path.write_text(json.dumps(json.loads(path.read_text()) | {"erasure_time": erasure_time.isoformat()}))
        run_pipeline("erasing", ERASURE)
        assert list_run_ids(output) == expected


def test_a_rollback_to_a_blocked_item_needs_force(spark, run_pipeline, output):
    run_pipeline("blocking", {"blocked.csv": "item\nz\n"})
    with pytest.raises(UserError, match="offers an item that has been blocked"):
        tastegraph.publish(output, "with", spark=spark)
    assert tastegraph.open(output).manifest.run == "blocking"


def test_a_later_run_may_unblock_and_an_unpublished_erasure_still_counts(spark, run_pipeline, output):
    run_pipeline("blocking", {"blocked.csv": "item\nz\n"})
    run_pipeline("unblocking", publish=False)
    assert tastegraph.publish(output, "unblocking", spark=spark).run == "unblocking"
    run_pipeline("erasing", ERASURE, publish=False, **{"publish.erasure_days": 0})
    assert list_run_ids(output) == ["before", "erasing", "unblocking"]
    with pytest.raises(UserError, match="erased"):
        tastegraph.publish(output, "unblocking", spark=spark)


def test_output_of_format_1_is_searched_for_erased_users(spark, tmp_path):
    output = shutil.copytree(Path(__file__).parents[1] / "format_1", tmp_path / "out")
    input = write(
        tmp_path / "in", {"plays.csv": "user,item\na,x\nb,x\nb,y\nc,x\nc,y\nd,z\n", "erased.csv": "user\na\n"}
    )
    tastegraph.run(input, output, only="stats,associations,recommend", settings={"recommend.model": "als"}, spark=spark)
    with pytest.raises(UserError, match="erased"):
        tastegraph.publish(output, "first", spark=spark)
