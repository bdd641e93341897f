"""The proportional set size of a run's whole process tree."""

import contextlib
import statistics
import time

import psutil

from bench import large, playbooks
from bench.pairs import scratch, spread
from harness import environment


def sample_megabytes(project, run, interval):
    samples = []
    while run.rc is None:
        total = 0
        for process in project.processes():
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
        samples.append(total / 1e6)
        time.sleep(interval)
    assert run.rc == 0, run
    return samples


def at_fifty_forks(options):
    with scratch(environment(options.ansible), options.scale) as project:
        project.hosts("h[1:50]")
        # The last task keeps all fifty workers alive at once.
        project.tasks(playbooks.small_tasks(8) + "- debug: {msg: \"{{ lookup('pipe', 'sleep 3') }}\"}\n")
        return compare_peaks(project, options, 1.25, "--forks", 50)


def with_a_shared_result(options):
    with scratch(environment(options.ansible), options.scale) as project:
        large.shared_result(project)
        return compare_peaks(project, options, 1.5)


def with_extra_variables(options):
    with scratch(environment(options.ansible), options.scale) as project:
        return compare_peaks(project, options, 1.5, *large.extra_variables(project))


def compare_peaks(project, options, target, *arguments):
    def peak(**side):
        return max(sample_megabytes(project, project.start(*arguments, **side), 0.2))

    pairs = [(peak(guard=None), peak(guard="callback", mode=options.mode)) for _ in range(options.pairs or 3)]
    stock, ours = zip(*pairs, strict=True)
    return (
        f"{spread([ours / stock for stock, ours in pairs])}x of stock, target {target}x at most; "
        f"peaks of {spread(stock, 0)} MB stock, {spread(ours, 0)} MB ours"
    )


def over_a_long_run(options):
    with scratch(environment(options.ansible)) as project:
        project.hosts("h[1:125]")
        project.tasks(playbooks.small_tasks(4) * 100)
        samples = sample_megabytes(project, project.start(guard="callback", mode=options.mode), 1)
    fifth = len(samples) // 5
    medians = [f"{statistics.median(samples[n * fifth : (n + 1) * fifth]):.0f}" for n in range(5)]
    return f"{', '.join(medians)} MB in each fifth of 50,000 tasks, target flat"
