"""`make chaos`: see docs/testing.md."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from chaos.faults import play_round
from chaos.soak import soak
from harness import environment, environments

FAULTS_A_ROUND = 30


def chaos(ansible, options):
    faults, problems, tasks, failed, seed, running = Counter(), [], 0, 0, options.seed, set()
    with ThreadPoolExecutor(options.jobs) as pool:
        while running or faults.total() < options.faults:
            while len(running) < options.jobs and faults.total() + len(running) * FAULTS_A_ROUND < options.faults:
                running.add(pool.submit(play_round, ansible, seed, min(FAULTS_A_ROUND, options.faults)))
                seed += 1
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for tally in (future.result() for future in finished):
                faults, tasks, failed = faults + tally.faults, tasks + tally.tasks, failed + tally.failed
                problems += tally.problems
                print(*tally.problems, f"{faults.total()} faults so far", sep="\n", flush=True)
                if tally.problems and not tally.faults:
                    return problems  # it cannot even start, so it would never reach the count
    print(*(f"{count:6} {fault}" for fault, count in sorted(faults.items())), sep="\n")
    print(f"{faults.total()} faults in {seed - options.seed} runs; {tasks} tasks, of which {failed} failed")
    return problems


def healthy(ansible, options):
    done, samples, problems = soak(ansible, options.soak, options.mode)
    quarters = ", ".join(f"{samples[(len(samples) - 1) * quarter // 4][0] / 2**20:.0f}" for quarter in range(1, 5))
    print(*problems, f"{done} healthy tasks", sep="\n")
    print(f"the sidecar used {samples[-1][1]:.1f} s of CPU; its resident MB by quarter: {quarters}")
    return problems


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description="Check forkguard's promises under faults or load.")
    parser.add_argument("--faults", type=int, default=1000, help="how many to inject, at least")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each round takes the next")
    parser.add_argument("--jobs", type=int, default=3, help="rounds at once")
    parser.add_argument("--soak", type=int, metavar="TASKS", help="inject nothing: run healthy tasks under load")
    parser.add_argument("--mode", default="auto", choices=["auto", "spawn", "watch"], help="of the soak")
    parser.add_argument("--ansible", default=environments.NEWEST, choices=environments.SUPPORTED)
    options = parser.parse_args()
    began = time.monotonic()
    problems = (healthy if options.soak else chaos)(environment(options.ansible), options)
    print(f"{'promises were broken' if problems else 'no promise was broken'}, in {time.monotonic() - began:.0f} s")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
