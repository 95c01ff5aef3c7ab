"""Small inputs, and ways to make them."""

import io
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from tastegraph.kernels.sparse import compress

SERVICE = {
    "plays.csv": """user,item,time,ms_played
ann,1,2024-01-01T23:30:00-02:00,200000
ann,1,1704240000,200000
ann,2,1704240000000,200000
ann,3,2024-01-05,2000
ann,311,2024-01-05,
bob,1,2024-01-02,200000
bob,2,2024-01-02,200000
bob,3,2024-01-02,200000
bob,4,2024-01-02,200000
007,3,2024-01-02,200000
007,4,2024-01-02,200000
007,5,2024-01-02,200000
007,6,2024-01-02,200000
7,6,2024-01-02,200000
7,7,2024-01-02,200000
7,8,2024-01-02,200000
7,9,2024-01-02,200000
cat,77,2024-01-02,200000
gone,1,2024-01-02,200000
gone,99,2024-01-02,200000
gone,2,soon,200000
2,gone
,4,2024-01-02,200000
bob,5,2024-01-02
""",
    "ratings.csv": "user,item,rating,time\nann,4,1,2024-01-01\nann,4,2,2024-01-02\ndee,1,2,\ndee,1,5,\n",
    "items.csv": """item,name,artist
1,Anchor,The Quay
1,Anchor,The Quay
2,Bollard,The Quay
3,Capstan,The Quay
4,Davit,The Quay
5,311,NA
6,Écho,"Crosby, Stills & Nash"
7,ÉCHO,null
8,"[bold]<script>\x1b[31m",null
9,Blocked,NA
311,Numbered,NA
500,Unreleased,NA
""",
    "tags.csv": "artist,tag\nThe Quay,Hip-Hop\nThe Quay,seen live\nNA,Hip-Hop\nNA,rock\nnull,hiphop\nNobody,jazz\n",
    "friends.tsv": "user\tfriend\nann\tbob\nbob\tann\nann\tgone\n007\t7\n",
    "blocked.csv": "item\n9\n",
    "erased.csv": "user\ngone\n",
}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def make_parquet(**columns):
    pq.write_table(pa.table(columns), data := io.BytesIO())
    return data.getvalue()


def make_zip(files, directory=""):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._x", "")
        for name, content in files.items():
            archive.writestr(directory + name, content)
    return data.getvalue()


def random_plays(seed, users, items, density):
    """A dense matrix of play counts, with items in order of popularity."""
    rng = np.random.default_rng(seed)
    chance = density * rng.pareto(2.0, items) * rng.uniform(0.2, 2, (users, 1))
    plays = (rng.random((users, items)) < chance) * rng.integers(1, 50, (users, items))
    return plays[:, np.argsort(-(plays > 0).sum(0), kind="stable")].astype(np.float32)


seeds = st.integers(0, 2**31)
matrices = st.builds(random_plays, seeds, st.integers(1, 60), st.integers(1, 700), st.sampled_from([0.003, 0.05, 0.4]))


def as_rows(dense):
    row, column = np.nonzero(dense)
    return compress(row.astype(np.int32), column.astype(np.int32), dense[row, column].astype(np.float32), len(dense))


def as_pairs(spark, dense):
    user, item = np.nonzero(dense)
    return spark.createDataFrame(pa.table({"user": user, "item": item, "plays": dense[user, item].astype(np.int64)}))


def tuples(table, *columns):
    """The sorted rows of an Arrow table or a DataFrame."""
    table = table if isinstance(table, pa.Table) else table.toArrow()
    return sorted(zip(*(table[column].to_pylist() for column in columns or table.column_names), strict=True), key=repr)


def list_run_ids(output):
    return sorted(path.name for path in (output / "runs").iterdir())
