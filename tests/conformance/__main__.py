"""Run ansible-core's integration targets guarded, and stock where that fails. Stock's passes are kept."""

import argparse
import functools
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance import guard
from conformance.sandbox import TIME_LIMIT, prepare, run_target
from conformance.suite import Suite
from harness.environments import NEWEST, SUPPORTED


def parse_arguments():
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument("targets", nargs="*", help="default: every target that needs no network and changes no machine")
    parser.add_argument("--ansible", default=NEWEST, choices=SUPPORTED[SUPPORTED.index("2.12") :])
    parser.add_argument("--mode", default="auto", choices=["auto", "spawn", "watch"])
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at a time")
    parser.add_argument("--resume", action="store_true", help="keep the guarded results that passed last time")
    parser.add_argument("--report", action="store_true", help="run nothing, and print the results so far")
    parser.add_argument("--pause-while", type=Path, metavar="FILE", help="start no target while this file exists")
    return parser.parse_args()


def kept(folder):
    file = folder / "result.json"
    return json.loads(file.read_text()) if file.exists() else None


def run_and_keep(suite, target, folder, activation=None):
    passed, seconds = run_target(suite, target, folder, activation)
    result = {"passed": passed, "seconds": seconds, **(guard.evidence(folder) if activation else {})}
    (folder / "result.json").write_text(json.dumps(result))
    return result


def judge(stock, guarded):
    if not guarded:
        return "not run"
    if guarded["seconds"] >= TIME_LIMIT:
        return "TIMED OUT"
    if not guarded["passed"]:
        return "fails on stock" if stock and not stock["passed"] else "FAILED"
    if guarded["runs"]:
        return "passed"
    return "passed, no play" if guarded["commands"] else "UNGUARDED"


def settle(suite, shim, options, target):
    """Run what is not yet known of a target, and return its verdict and guarded result."""
    stock_folder, folder = suite.folder / "stock" / target, suite.folder / options.mode / target
    stock, guarded = kept(stock_folder), kept(folder)
    verdict = judge(stock, guarded)
    if options.report or (options.resume and verdict.startswith("passed")):
        return verdict, guarded
    while options.pause_while and options.pause_while.exists():
        time.sleep(1)
    guarded = run_and_keep(suite, target, folder, guard.activation(shim, folder, options.mode))
    # Stock matters only where we fail. An earlier failure of its own may have been chance, so it excuses nothing.
    if judge(None, guarded) == "FAILED" and not (stock and stock["passed"]):
        stock = run_and_keep(suite, target, stock_folder)
    return judge(stock, guarded), guarded


def main():
    options = parse_arguments()
    suite = Suite(options.ansible)
    if unknown := set(options.targets) - set(suite.targets()):
        sys.exit(f"conformance: not among the targets of {options.ansible}: {', '.join(sorted(unknown))}")
    targets = options.targets or suite.targets()
    prepare(suite)
    print(f"Logs are in {suite.folder}/{{stock,{options.mode}}}/TARGET/log")
    verdicts, spawned, watched = [], 0, 0
    with guard.installed(suite.folder) as shim, ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(functools.partial(settle, suite, shim, options), targets)
        for target, (verdict, guarded) in zip(targets, outcomes, strict=True):
            verdicts.append(verdict)
            line = f"{target:46} {verdict:16}"
            if guarded and verdict != "fails on stock":
                spawned, watched = spawned + guarded["spawned"], watched + guarded["watched"]
                line += "{runs:4} runs {spawned:5} spawned {watched:4} watched {seconds:6} s".format(**guarded)
            print(line, flush=True)

    passed = sum(verdict.startswith("passed") for verdict in verdicts)
    failed = sum(verdict.isupper() for verdict in verdicts)
    print(f"{spawned} of {spawned + watched} tasks spawned ({spawned / max(1, spawned + watched):.1%})")
    print(f"{passed} passed, {failed} failed, {len(verdicts) - passed - failed} skipped")
    return 1 if failed else 0


sys.exit(main())
