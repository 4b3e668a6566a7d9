"""Threads that contend for the interpreter, and pools of forked and of spawned processes."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor


def squares(count: int) -> int:
    return sum(number * number for number in range(count))


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        print(list(threads.map(squares, range(50_000, 50_008))))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as processes:
            print(processes.map(squares, range(1_000, 1_008)))
