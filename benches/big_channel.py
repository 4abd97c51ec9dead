"""How long a lock takes on a channel of 1.5 million records, with no packages behind them."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from contenders import Results, channel
from measuring import Desk

# For each subdir, how many names it has and how many records.
SIZES = {"linux-64": (10_000, 1_100_000), "noarch": (15_000, 400_000)}
# As on conda-forge, most packages depend on a few hundred common ones.
COMMON, WANTED = 400, 30
PREFIXES = ["", "", "py", "lib", "r-", "python-", "perl-"]
SYLLABLES = [first + second for first in "bcdfghklmnprstvz" for second in "aeiou"]


def invent_names(count: int, dice: random.Random) -> list[str]:
    names = dict.fromkeys(["python", "cython", "ipython"])
    while len(names) < count:
        word = "".join(dice.choices(SYLLABLES, k=dice.randint(2, 7)))
        names[dice.choice(PREFIXES) + word] = None
    return list(names)


def entries(subdir: str, names: list[str], common: list[str], dice: random.Random) -> Iterator[str]:
    for name in sorted(names):
        below = common[: common.index(name)] if name in common else common
        needs = [f"{other} >=1" for other in dice.sample(below, min(len(below), 5))]
        for number in range(SIZES[subdir][1] // len(names)):
            version = f"{number // 5}.{number % 5}"
            build = f"h{dice.getrandbits(28):07x}_0"
            record = {
                "build": build,
                "build_number": 0,
                "depends": ["__glibc >=2.17,<3.0.a0", *needs],
                "license": "BSD-3-Clause",
                "md5": f"{dice.getrandbits(128):032x}",
                "name": name,
                "sha256": f"{dice.getrandbits(256):064x}",
                "size": dice.getrandbits(22),
                "subdir": subdir,
                "timestamp": 1_700_000_000_000,
                "version": version,
            }
            yield f'"{name}-{version}-{build}.conda":{json.dumps(record, separators=(",", ":"))}'


def publish(mirror: Path) -> list[str]:
    """Writes the index, which takes 650 MB, and returns the names to ask for."""
    dice = random.Random(0)
    left = invent_names(sum(count for count, _ in SIZES.values()), dice)
    common, wanted = left[:COMMON], left[COMMON : COMMON + WANTED]
    for subdir, (count, _) in SIZES.items():
        names, left = left[:count], left[count:]
        folder = mirror / "conda/conda-forge" / subdir
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "repodata.json").open("w") as index:
            index.write(f'{{"info":{{"subdir":"{subdir}"}},"packages.conda":{{')
            for position, entry in enumerate(entries(subdir, names, common, dice)):
                index.write(f",{entry}" if position else entry)
            index.write("}}")
    return wanted


def lock(wanted: list[str], desk: Desk) -> Results:
    packages = "".join(f'{name} = "*"\n' for name in wanted)
    (desk.folder / "mlpkg.toml").write_text(f"[packages]\n{packages}")
    workspace = f'channels = ["{channel(desk)}"]\nplatforms = ["linux-64"]\nconda-pypi-map = {{}}'
    (desk.folder / "pixi.toml").write_text(f"[workspace]\n{workspace}\n[dependencies]\n{packages}")
    for tool in ("mlpkg", "pixi"):
        for work in ("big channel, first", "big channel"):
            yield work, tool, desk.time(tool, "lock")
            desk.remove(f"{tool}.lock")
