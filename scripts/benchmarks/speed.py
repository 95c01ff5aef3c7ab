"""The main jobs beside the usual Spark code and the best single-machine libraries, on one generated log."""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from benchmarks import agreement, sides
from benchmarks.logs import write_log
from benchmarks.measuring import Cost, apart
from benchmarks.running import cluster
from benchmarks.sides import Costs, Trial
from tastegraph.terminal.tables import show

PEERS = {"spark": sides.spark_peers, "libraries": sides.library_peers}


def main(
    size: str = "M", peers: str = "spark,libraries", workers: int = 0, keep: Path | None = None, seed: int = 1
) -> None:
    """Each side runs in a process of its own. WORKERS starts a cluster, and forces a stage for each sweep.

    The folder KEEP keeps the log and the peers' answers and costs, so that a later call runs only tastegraph.
    """
    with tempfile.TemporaryDirectory() as scratch, cluster(workers) as master:
        folder = (keep or Path(scratch)) / f"{size}-{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        log, warm_up = folder / "log.parquet", folder / "small.parquet"
        if not warm_up.exists():
            apart(write_log, size, seed, log)
            apart(write_log, "S", 0, warm_up)
        folders = {name: folder / f"{name}-{workers}" for name in peers.split(",") if name}
        theirs = [_costs(PEERS[name], Trial(log, warm_up, place, master)) for name, place in folders.items()]
        ours = Path(scratch, "tastegraph")
        _report(_costs(sides.ours, Trial(log, warm_up, ours, master)), theirs)
        agreement.check(log, ours / "runs/run", folders)


def _costs(side: Callable[[Trial], Costs], trial: Trial) -> Costs:
    record = trial.folder / "costs.json"
    if not record.exists():
        shutil.rmtree(trial.folder, ignore_errors=True)
        trial.folder.mkdir()
        record.write_text(json.dumps(apart(side, trial), default=asdict))
    stored = json.loads(record.read_text())
    return {work: {who: Cost(**cost) for who, cost in costs.items()} for work, costs in stored.items()}


def _report(ours: Costs, theirs: list[Costs]) -> None:
    rows = []
    for work, (own,) in ((work, costs.values()) for work, costs in ours.items()):
        rows.append({"work": work, "by": "tastegraph", **_figures(own), "ratio": ""})
        for who, cost in (pair for side in theirs for pair in side.get(work, {}).items()):
            rows.append({"work": "", "by": who, **_figures(cost), "ratio": f"{cost.seconds / own.seconds:.1f}x"})
    show(rows, list(rows[0]))


def _figures(cost: Cost) -> dict[str, str]:
    return {"seconds": f"{cost.seconds:.1f}", "peak GB": f"{cost.peak_gb:.1f}"}
