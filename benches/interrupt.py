#!/usr/bin/env python3
"""Measures how long a cold install takes to end after Ctrl-C, at evenly spread moments.

It takes the mirrors from the environment, and makes its stores in TMPDIR.
"""

import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def install(mlpkg: str, spec: str, interrupt_after: float | None) -> float | None:
    """The seconds from the signal, or else the start, to the end. None if it ended too soon."""
    with tempfile.TemporaryDirectory() as home:
        start = time.monotonic()
        process = subprocess.Popen(
            ["env", "--default-signal=INT", mlpkg, "install", spec],
            env={**os.environ, "MLPKG_HOME": home},
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            if process.wait(interrupt_after) != 0:
                raise SystemExit(f"`{mlpkg} install {spec}` fails")
            return time.monotonic() - start if interrupt_after is None else None
        except subprocess.TimeoutExpired:
            start = time.monotonic()
            # The whole group, as a terminal does.
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            seconds = time.monotonic() - start
        # The clearing up may go on in the background.
        while any(Path(home).glob("store/.tmp-*")) and time.monotonic() - start < 60:
            time.sleep(0.1)
        left = len(list(Path(home).glob("store/.tmp-*")))
        print(f"at {interrupt_after:5.1f} s: ended after {seconds:.2f} s, {left} folders left")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", help="such as profile:python37")
    parser.add_argument("--mlpkg", default="mlpkg")
    parser.add_argument("--moments", type=int, default=10)
    args = parser.parse_args()
    whole = install(args.mlpkg, args.spec, None) or 0
    moments = [whole * (number + 0.5) / args.moments for number in range(args.moments)]
    delays = [delay for at in moments if (delay := install(args.mlpkg, args.spec, at))]
    print(
        f"{len(delays)} tries: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s"
    )


if __name__ == "__main__":
    main()
