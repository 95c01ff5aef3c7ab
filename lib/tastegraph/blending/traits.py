"""What items are, apart from who plays them: tags, genres, artists and albums, each as a sparse row for an item."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from tastegraph.kernels.sparse import Rows, as_scipy, compress, of_scipy, row_of_each


@dataclass(frozen=True)
class Labels:
    """Tags as rows of (item, tag, weight, tagger), with each tag's genre, and each item's artist and album. -1 is none.

    A tagger is the hash of a user's id. It is 0 where the row sums several users' tags.
    """

    item: np.ndarray
    tag: np.ndarray
    weight: np.ndarray
    tagger: np.ndarray
    genre_of: np.ndarray
    artists: np.ndarray
    albums: np.ndarray

    def without(self, gone: np.ndarray) -> Labels:
        return replace(self, **{name: getattr(self, name)[~gone] for name in ("item", "tag", "weight", "tagger")})

    def traits(self) -> dict[str, Rows]:
        """The kinds that some item has. A row of tags is TF-IDF of length 1, and a row of genres sums to 1."""
        size, genre = len(self.artists), self.genre_of[self.tag]
        tags = _summed(self.item, self.tag, self.weight, size)
        rarity = np.log1p(size / np.maximum(np.bincount(tags.indices), 1))
        tags = tags._replace(values=np.log1p(tags.values) * rarity[tags.indices])
        found = {
            "tags": _scaled(tags, 2),
            "genres": _scaled(_summed(self.item[genre >= 0], genre[genre >= 0], self.weight[genre >= 0], size), 1),
            "artist": _members(self.artists),
            "album": _members(self.albums),
        }
        return {name: rows for name, rows in found.items() if len(rows.indices)}


def imputed(factors: np.ndarray, traits: list[Rows], fresh: np.ndarray) -> np.ndarray:
    """Factors of length 1 for the items `fresh`: the mean direction of the played items with their traits."""
    lengths = np.linalg.norm(factors, axis=1)
    total = np.zeros((len(fresh), factors.shape[1]), np.float32)
    for rows in map(as_scipy, traits):
        own = rows[fresh]
        used = np.unique(own.indices)
        having = rows[:, used].T @ sparse.diags(1 / np.where(lengths > 0, lengths, np.inf))
        total += unit(own[:, used] @ unit(having @ factors))
    return unit(total)


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)).astype(np.float32)


def _summed(item: np.ndarray, column: np.ndarray, weight: np.ndarray, size: int) -> Rows:
    return of_scipy(sparse.csr_matrix((weight, (item, column)), (size, column.max(initial=0) + 1)))


def _scaled(rows: Rows, power: int) -> Rows:
    row = row_of_each(rows.indptr)
    return rows._replace(values=(rows.values / np.bincount(row, rows.values**power)[row] ** (1 / power)).astype("f4"))


def _members(groups: np.ndarray) -> Rows:
    item = np.flatnonzero(groups >= 0).astype(np.int32)
    return compress(item, groups[item], np.ones(len(item), np.float32), len(groups))
