"""How long a command takes alone, and with a second one beside it. Run it on an idle machine.

python benchmarks/shared_machine.py [--methods dccae mvdgat adaptive] [--spinning]

"Spinning" gives the libraries their own defaults back. Two spinning commands can take minutes, so they run on request.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

import mvrl

# What libgomp and OpenBLAS do when nothing is set. The spin count takes precedence over OMP_WAIT_POLICY.
SPINNING = {"GOMP_SPINCOUNT": "300000", "OPENBLAS_THREAD_TIMEOUT": "28"}


def run(method, n_commands, variables):
    """The seconds until the last command ends, and the longest time that one spent in its fits."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mvrl.run", "-m", "dataset=digits", f"method={method}", "seed=0,1,2"]
        results = [f"{folder}/{number}" for number in range(n_commands)]
        quiet = {"env": os.environ | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        start = time.perf_counter()
        running = [subprocess.Popen([*command, "logger=none", f"results={path}"], **quiet) for path in results]
        if any([process.wait() for process in running]):  # noqa: C419  # all must end
            raise SystemExit(f"This failed: {' '.join(command)}")
        return time.perf_counter() - start, max(mvrl.load_results(path)["seconds"].sum() for path in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["dccae", "mvdgat", "adaptive"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--spinning", action="store_true", help="also run two spinning commands at once")
    parser.add_argument("--quick", action="store_true", help="one round of cca")
    args = parser.parse_args()
    if args.quick:
        args.methods, args.rounds = ["cca"], 1
    cases = {"alone": (1, {}), "two at once": (2, {}), "alone, spinning": (1, SPINNING)}
    cases |= {"two at once, spinning": (2, SPINNING)} if args.spinning else {}
    print("| method | case | command, s | against alone | its fits, s | against alone |\n" + "| --- " * 6 + "|")
    for method in args.methods:
        run(method, 1, {})  # compiles the kernels
        rounds = [[run(method, *case) for case in cases.values()] for _ in range(args.rounds)]
        medians = [[statistics.median(times) for times in zip(*repeats)] for repeats in zip(*rounds)]
        for case, times in zip(cases, medians):
            cells = [f"{seconds:.1f} | {seconds / alone:.2f}" for seconds, alone in zip(times, medians[0])]
            print(f"| `{method}` | {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
