"""Random numbers that depend on an id's hash and the seed alone, never on where a row is stored."""

import numpy as np

GOLDEN = 0x9E3779B97F4A7C15


def mix(keys: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64's scrambling of each 64-bit key with the seed."""
    bits = keys.astype(np.uint64) + np.uint64((seed + 1) * GOLDEN % 2**64)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def chance(keys: np.ndarray, *others: np.ndarray | int) -> np.ndarray:
    """A number from 0 up to 1 for each key, which also depends on every one of `others`."""
    for other in others:
        keys = mix(keys, 0) + np.asarray(other).astype(np.uint64)
    return (mix(keys, 0) >> np.uint64(11)) * 2.0**-53


def uniform(keys: np.ndarray, seed: int, width: int) -> np.ndarray:
    """`width` float32 numbers between -1 and 1 for each key."""
    words = mix(mix(keys, seed)[:, None] + np.arange((width + 3) // 4, dtype=np.uint64) * np.uint64(GOLDEN), 0)
    return words.view(np.int16)[:, :width] * np.float32(2**-15)
