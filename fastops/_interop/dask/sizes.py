"""How large a Dask array and its chunks are, or probably are. A guess decides only the speed."""

import math

import dask
import dask.array as da
from dask.utils import parse_bytes


def chunk_limit() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def _likely_size(x: da.Array) -> float:
    """Sizes are unknown after a filter, which leaves at most what the graph held before it."""
    notes = (layer.collection_annotations for layer in getattr(x.dask, "layers", {}).values())
    sizes = [math.prod(note["shape"]) for note in notes if note and "shape" in note]
    full_chunks = math.prod(x.numblocks) * chunk_limit() / x.dtype.itemsize
    return float(max((size for size in sizes if not math.isnan(size)), default=full_chunks))


def likely_chunks(x: da.Array) -> tuple[tuple[int, ...], ...]:
    """`x.chunks`, with a guess for each that is unknown."""
    known = [size for size in x.shape if not math.isnan(size)]
    if len(known) == x.ndim:
        return tuple(x.chunks)
    guess = (_likely_size(x) / max(math.prod(known), 1)) ** (1 / (x.ndim - len(known)))
    return tuple(
        (max(math.ceil(guess / len(chunks)), 1),) * len(chunks) if math.isnan(size) else chunks
        for size, chunks in zip(x.shape, x.chunks, strict=True)
    )
