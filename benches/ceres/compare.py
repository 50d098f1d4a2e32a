#!/usr/bin/env python3
"""Times the examples `bundle_adjustment` and `pose_graph` beside Ceres, and prints a table.

Ceres runs each of its suitable linear solvers from each of several trust-region radii, until it
reaches our final S or stops by itself. The fastest run that ends at most 0.001% above our S
counts. Ceres 2.2 and Eigen are looked for under CERES_PREFIX (default /usr), such as a conda
environment made with `micromamba create -p DIR -c conda-forge ceres-solver=2.2.0 eigen`. Peak
memory comes from GNU time.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
PEER = RELEASE / "ceres-peer"
SOLVERS = {
    "bundle_adjustment": ["DENSE_SCHUR", "SPARSE_SCHUR", "ITERATIVE_SCHUR"],
    "pose_graph": ["SPARSE_NORMAL_CHOLESKY"],
}
# Ceres's default is 1e4. A pose graph is solved much sooner with an all but undamped first step.
RADII = {"bundle_adjustment": ["1e4", "1e6"], "pose_graph": ["1e4", "1e8", "1e16"]}
# How far above our S a run may end. Both sides stop once a step gains under 1e-6 of S, which in a
# slow descent leaves them a few such steps apart.
TOLERANCE = 1e-5


def build():
    examples = [f"--example={name}" for name in SOLVERS]
    subprocess.run(["cargo", "build", "--release", "--features=sparse", *examples], cwd=ROOT, check=True)
    prefix = os.environ.get("CERES_PREFIX", "/usr")
    subprocess.run(
        ["c++", "-O3", "-DNDEBUG", "-std=c++17", "-DGLOG_USE_GLOG_EXPORT", HERE / "peer.cc", "-o", PEER]
        + [f"-I{prefix}/include", f"-I{prefix}/include/eigen3"]
        + [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lceres", "-lglog"],
        check=True,
    )


def run(command, threads):
    """The program's last line, and its peak memory in MB."""
    # Ceres has threads of its own. More in its BLAS make these factorisations several times slower.
    limits = {"RAYON_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}
    # A child of this process would report at least Python's own memory.
    measured = ["/usr/bin/time", "-f", "%M", *command]
    done = subprocess.run(measured, capture_output=True, text=True, env=os.environ | limits)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed on {command[1]}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1]) | {"memory": int(done.stderr.split()[-1]) / 1024}


def measure(file, example, threads, repeats):
    """The fastest run of each side. They take turns, so a busy machine slows both."""
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run([RELEASE / "examples" / example, file], threads))
        for solver, radius in itertools.product(SOLVERS[example], RADII[example]):
            command = [PEER, file, solver, radius, str(threads), repr(ours[-1]["rss"])]
            theirs.append(run(command, threads) | {"solver": solver, "radius": radius})
    if abs(ours[0]["initial_rss"] / theirs[0]["initial_rss"] - 1) > 1e-6:
        sys.exit(f"the two programs do not read {file} as the same problem")
    theirs = [result for result in theirs if result["rss"] <= ours[0]["rss"] * (1 + TOLERANCE)]
    if not theirs:
        sys.exit(f"no run of Ceres reaches our S on {file}, so there is no time to compare")
    return [min(runs, key=lambda result: result["seconds"]) for runs in (ours, theirs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="BAL files, and g2o files named *.g2o")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-build", action="store_true", help="use the programs already built")
    arguments = parser.parse_args()
    if not arguments.no_build:
        build()

    print("| File | S | Steps | ms | MB | Ceres: S | Steps | ms | MB | Solver | Radius | Speed-up |")
    print("|---" * 12 + "|")
    ratios = {}
    for file in arguments.files:
        example = "pose_graph" if file.suffix == ".g2o" else "bundle_adjustment"
        ours, theirs = measure(file, example, arguments.threads, arguments.repeats)
        ratio = theirs["seconds"] / ours["seconds"]
        ratios.setdefault(example, []).append(ratio)
        sides = [
            f"{side['rss']:.6g} | {side['iterations']} | {1e3 * side['seconds']:.1f} | {side['memory']:.0f}"
            for side in (ours, theirs)
        ]
        cells = [file.stem, *sides, theirs["solver"], theirs["radius"], f"{ratio:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    for example, values in ratios.items():
        print(f"\n{example}: geometric mean {statistics.geometric_mean(values):.1f}")


if __name__ == "__main__":
    main()
