import uuid

import pytest

from fixtures import list_run_ids, write
from tastegraph import UserError
from tastegraph.storage import Storage

pytestmark = pytest.mark.slow


def test_every_committers_files_are_deleted_and_an_interrupted_deletion_is_completed(run_pipeline, output, monkeypatch):
    names = [f"part-00000-{uuid.uuid4()}-c000-{uuid.uuid4()}.snappy.parquet", "part-00001-a-c000.txt", "_committed_1"]
    write(output, {f"runs/before/plays/{name}": "rows" for name in names})
    write(output, {f"runs/before/jobs/.stats.json.{uuid.uuid4().hex}": "{"})
    delete = Storage.delete

    def fail_on_text_part(storage, path):
        if path.endswith("c000.txt") and "/before/" in path:
            raise OSError("interrupted")
        delete(storage, path)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="interrupted"):
        patch.setattr(Storage, "delete", fail_on_text_part)
        run_pipeline("with", **{"publish.keep_runs": 1})
    assert (output / "runs/before/run.json").exists()
    run_pipeline("with")
    assert list_run_ids(output) == ["with"]


def test_a_refused_run_does_not_count_towards_keep_runs(run_pipeline, output):
    with pytest.raises(UserError, match="--force"):
        run_pipeline("refused", {"plays.csv": "user,item\na,x\n"})
    run_pipeline("good", **{"publish.keep_runs": 2})
    assert list_run_ids(output) == ["good", "refused", "with"]
