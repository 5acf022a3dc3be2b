"""Hands trials to workers so that each model is trained once, and stores what comes back."""

import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta

from fair_analysis.studies import Failure
from fair_analysis.sweeping.folder import StudyFolder
from fair_analysis.sweeping.trial import Trial
from fair_analysis.sweeping.work import Outcome, Task
from fair_core import listing, note, progress

Outcomes = Generator[tuple[Task, Outcome], None, None]
Workers = Callable[[deque[Task]], Outcomes]  # Empties a queue, which may grow after each outcome.

_LOG_SECONDS = 60
_MOST_NOTES = 8


def dispatch(trials: Sequence[Trial], workers: Workers, folder: StudyFolder) -> list[Failure]:
    """Run `trials` into `folder`, and return those that failed."""
    sharing: defaultdict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        sharing[trial.training].append(trial)
    queue = deque(Task(group[0], share=len(group) > 1) for group in sharing.values())
    failures: list[Failure] = []
    notes: defaultdict[str, list[str]] = defaultdict(list)
    with _counting(len(trials)) as count, closing(workers(queue)) as outcomes:
        for task, outcome in outcomes:
            ended = [task.trial]
            waiting = sharing[task.trial.training][1:] if task.share else []
            if outcome.start:  # These go first, so that few models are held at once.
                queue.extendleft(Task(trial, outcome.start) for trial in reversed(waiting))
            else:  # There is no model for them to start from.
                ended += waiting
            if outcome.failure:
                failures += [outcome.failure.model_copy(update={"trial": trial.name}) for trial in ended]
                folder.report(failures)
            else:
                folder.add(task.trial, outcome.files)
            for text in outcome.notes:
                notes[text].append(task.trial.config.title)
            count(len(ended), len(failures))
    for text, titles in sorted(notes.items(), key=lambda item: (-len(item[1]), item[0]))[:_MOST_NOTES]:
        note(f"In {len(titles):,} of {len(trials):,} trials ({listing(sorted(set(titles)), 4)}): {text}")
    return failures


@contextmanager
def _counting(total: int) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and in a log a line a minute."""
    began = logged = time.monotonic()
    done = 0

    def count(ended: int, failed: int) -> None:
        nonlocal done, logged
        done, now = done + ended, time.monotonic()
        advance(ended, status=f"{failed} failed" if failed else "")
        if now - logged > _LOG_SECONDS and done < total and not sys.stderr.isatty():
            logged = now
            left = timedelta(seconds=round((now - began) * (total - done) / done))
            note(f"{done:,} of {total:,} trials are done, with about {left} left.")

    with progress("Trials", total) as advance:
        yield count
