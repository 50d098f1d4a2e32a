#!/usr/bin/env python3
"""Times `residua fit` beside pandas' read_csv and scipy's curve_fit, each as a whole process.

    cargo build --release --features cli
    python3 benches/command_line.py target/release/residua

Needs numpy, pandas and scipy, on Linux or macOS. residua gets no start and searches. The peer
gets a good start and a hand-written Jacobian, and reads with pyarrow if that is installed.
"""
import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    formula: str
    truth: list
    start: list
    curve: str
    jacobian: str
    number_format: str


CASES = [
    Case("decay, 6 digits", "y ~ a*exp(-k*x) + c", [3, 0.7, 1], [2.5, 1, 0.8],
         "lambda x, a, k, c: a*exp(-k*x) + c",
         "lambda x, a, k, c: [e := exp(-k*x), -a*x*e, ones_like(x)]", "%.6g"),
    Case("peak, 17 digits", "y ~ a*exp(-((x - m)/w)^2) + c", [2, 4, 0.8, 0.5], [1.5, 4.2, 1, 0.4],
         "lambda x, a, m, w, c: a*exp(-((x - m)/w)**2) + c",
         "lambda x, a, m, w, c: [e := exp(-(z := (x - m)/w)**2), d := 2*a/w*z*e, d*z, ones_like(x)]",
         "%.17g"),
]

PEER = """
import importlib.util, json, sys, time
import pandas
from numpy import array, exp, ones_like
from scipy.optimize import curve_fit
began = time.perf_counter()
table = pandas.read_csv(sys.argv[1], engine="pyarrow" if importlib.util.find_spec("pyarrow") else "c")
columns = {case.jacobian}
values, _ = curve_fit({case.curve}, table.x.to_numpy(), table.y.to_numpy(), {case.start},
                      jac=lambda *at: array(columns(*at)), col_deriv=True)
print(json.dumps(dict(values=list(values), seconds=time.perf_counter() - began)))
"""


def table(folder, case, rows):
    path = Path(folder) / f"{case.name} {rows}.csv"
    if not path.exists():
        curve, noise = eval(case.curve, dict(exp=math.exp)), random.Random(rows)
        line = f"{case.number_format},{case.number_format}\n"
        with path.open("w") as file:
            file.write("x,y\n")
            for _ in range(rows):
                x = noise.uniform(0, 10)
                file.write(line % (x, curve(x, *case.truth) + noise.gauss(0, 0.05)))
    return path


def run(command):
    """Returns the seconds, the peak memory in MB, and the JSON that was printed."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024), json.loads(output)


def compare(binary, case, path, repeats):
    commands = [[binary, "fit", path, case.formula, "--json"], [sys.executable, "-c", PEER.format(case=case), path]]
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    (seconds, memory, report), (peer_seconds, peer_memory, peer) = (
        min(runs, key=lambda result: result[0]) for runs in zip(*rounds))
    for ours, theirs in zip(report["parameters"], peer["values"]):
        if abs(ours["value"] - theirs) > 0.01 * ours["std_error"]:
            sys.exit(f"{case.name}: {ours['name']} is {ours['value']}, but the peer finds {theirs}")
    return (f"{seconds:.3f} s, {memory:.0f} MB | {peer_seconds:.2f} s, {peer_memory:.0f} MB | "
            f"{peer_seconds / seconds:.1f} | {peer['seconds'] / seconds:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10**7])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--folder", help="keep the tables here for the next run")
    args = parser.parse_args()
    print("| Table | Rows | residua | pandas and scipy | Speed-up | Without Python's start and imports |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for rows in args.rows:
            for case in CASES:
                path = table(args.folder or scratch, case, rows)
                print(f"| {case.name} | {rows:,} | {compare(args.binary, case, path, args.repeats)} |", flush=True)


if __name__ == "__main__":
    main()
