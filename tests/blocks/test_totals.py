from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pyspark.errors import PythonException

from fixtures import tuples
from tastegraph.blocks import totals
from tastegraph.settings import Memory

SCHEMA = "user string, item int, plays long, time timestamp"


@pytest.mark.parametrize("memory", [Memory(), Memory(block_mb=0.001, task_mb=0.001)])
def test_listens_add_up_by_pair_and_by_day_in_any_memory(spark, memory):
    rng, epoch = np.random.default_rng(0), datetime(1970, 1, 1, tzinfo=UTC)
    listens = [
        (f"u{user}", item, plays + 2**53, epoch + timedelta(hours=hours - 60) if hours % 7 else None)
        for user, item, plays, hours in rng.integers(1, [20, 6, 4, 120], (600, 4)).tolist()
    ]
    counts, times, days = defaultdict(int), defaultdict(list), defaultdict(int)
    for user, item, plays, time in listens:
        counts[user, item] += plays
        if time:
            times[user, item].append(time)
            days[user, item, time.date()] += plays
    before = spark.conf.get(batch := "spark.sql.execution.arrow.maxRecordsPerBatch")
    spark.conf.set(batch, "50")
    try:
        groups = totals.totals(spark.createDataFrame(listens, SCHEMA), memory)
    finally:
        spark.conf.set(batch, before)
    assert tuples(totals.total_plays(groups).toArrow()) == sorted(
        (*pair, plays, min(times[pair], default=None), max(times[pair], default=None)) for pair, plays in counts.items()
    )
    assert tuples(totals.daily_plays(groups)) == sorted((*key, plays) for key, plays in days.items())
    assert groups.entries == len(counts)


@pytest.mark.parametrize("memory", [Memory(), Memory(block_mb=0.001, task_mb=0.001)])
def test_an_event_counts_once_in_any_memory(spark, memory):
    listens = np.random.default_rng(0).integers(1, [4, 4, 4, 30], (900, 4)).tolist()
    events, dated_rows = defaultdict(int), [row for row in listens if row[3] % 5 == 0]
    expected = defaultdict(int)
    for user, item, plays, second in listens:
        if second % 5:
            events[user, item, second] = max(events[user, item, second], plays)
        else:
            expected[user, item] += plays
    for (user, item, _), plays in events.items():
        expected[user, item] += plays
    rows = spark.createDataFrame(listens, "user int, item int, plays long, second long").selectExpr(
        "user", "item", "plays", "timestamp_seconds(second) as time", "if(second % 5 = 0, null, second) as event"
    )
    batch_size = spark.conf.get(key := "spark.sql.execution.arrow.maxRecordsPerBatch")
    spark.conf.set(key, "20")
    try:
        groups = totals.totals(rows, memory)
    finally:
        spark.conf.set(key, batch_size)
    assert {row[:2]: row[2] for row in tuples(totals.total_plays(groups))} == expected
    assert groups.duplicate_count == len(listens) - len(dated_rows) - len(events)


def test_a_sum_that_would_wrap_is_refused(spark):
    with pytest.raises(PythonException, match="passes 2\\^63"):
        totals.totals(spark.createDataFrame([("a", 1, 2**62, None)] * 4, SCHEMA), Memory())
