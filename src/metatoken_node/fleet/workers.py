"""Where tasks run: in this process, on this machine's other cores, or on a Ray cluster."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from dataclasses import replace
from multiprocessing import active_children, get_context

from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.fleet.tasks import Outcome, Task

THREADS = 4
"""More in one process gain little."""


def on_this_machine(tasks: Sequence[Task]) -> Iterator[Outcome]:
    model, cores = tasks[0].config.model, len(os.sched_getaffinity(0))
    threads = model.threads or THREADS
    workers = min(cores // threads, len(tasks))
    if workers <= 1:
        yield from (replace(each, shows_progress=True).run() for each in tasks)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        running = [pool.submit(with_threads(each, threads).run) for each in tasks]
        yield from (each.result() for each in as_completed(running))
    except BrokenExecutor:
        raise MetaTokenError("a worker died, perhaps for lack of memory; run this again") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in active_children():
            worker.kill()


def on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Outcome]:
    """Ray runs a task again if its worker dies."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with needing_extra("cluster", "--cluster"):
        import ray
    try:
        ray.init(address, log_to_driver=False, logging_level="warning")
    except (ConnectionError, ValueError) as error:
        raise MetaTokenError(f"--cluster {address}: {error}") from None
    try:
        largest = max(int(each["Resources"].get("CPU", 1)) for each in ray.nodes())
        threads = min(tasks[0].config.model.threads or THREADS, largest)
        run = ray.remote(num_cpus=threads)(Task.run)
        waiting = {run.remote(with_threads(each, threads)): each for each in tasks}
        while waiting:
            [ready], _ = ray.wait(list(waiting))
            path = waiting.pop(ready).path
            try:
                yield ray.get(ready)
            except ray.exceptions.RayError as error:
                yield Outcome(path, problem=f"{path}: {str(error).splitlines()[-1]}")
    finally:
        ray.shutdown()


def with_threads(task: Task, threads: int) -> Task:
    model = task.config.model.model_copy(update={"threads": threads})
    return replace(task, config=task.config.model_copy(update={"model": model}))
