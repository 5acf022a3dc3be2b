"""Which rows go through an encoder together, and their preparation in the background."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

Job = TypeVar("Job")
Result = TypeVar("Result")


def by_size(sizes: np.ndarray, budget: int, padding: float = 0.0) -> list[np.ndarray]:
    """Positions in `sizes`, in batches of like size, the largest first so that too little memory shows early.

    A batch's rows, each as long as its longest, fit in `budget`, unless it has only one.
    No row is shorter than the longest by more than the share `padding`.
    """
    order = np.argsort(-sizes, kind="stable")
    negated = -sizes[order].astype(np.float64)  # Ascending, for the search.
    batches, start = [], 0
    while start < len(order):
        alike = int(np.searchsorted(negated, negated[start] * (1 - padding), side="right"))
        end = min(alike, start + max(1, budget // int(-negated[start])))
        batches.append(order[start:end])
        start = end
    return batches


def ahead(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """`map(work, jobs)` on other threads, which run at most `threads` jobs ahead of the reader."""
    pool = ThreadPoolExecutor(threads)
    started: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            started.append(pool.submit(work, job))
            if len(started) > threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def moved(batch: Any, device: torch.device) -> Any:
    """A tensor, or the tensors in a mapping or a list, on `device`."""
    if isinstance(batch, list):
        return [moved(value, device) for value in batch]
    if isinstance(batch, Mapping):
        return {name: moved(value, device) for name, value in batch.items()}
    return batch.to(device) if torch.is_tensor(batch) else batch
