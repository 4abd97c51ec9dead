"""The manual is true: its commands run and print what it shows, and its links lead somewhere.

A page's `console` blocks run in one bash, in order, and a block with a `title` is written to that file.
The lines below a command must be among those that it prints, in order. `...` stands for any text, and
a word with a digit for any other such word, since versions and sizes follow the mirror.
"""

# mirror: profile bootstrap/seed.lock
# mirror: conda python=3.11 pip numpy pytest libgcc libstdcxx libzlib
# mirror: conda git
# mirror: pypi -- --python-version 3.11 --only-binary=:all: tqdm six pytest setuptools wheel
# heavy mirror: profile pytorch
# heavy mirror: conda python=3.11 jupyterlab websocket-client
# heavy mirror: conda openjdk=8
# heavy mirror: maven tests/stacks/spark/pom.xml
# heavy mirror: pypi -- --no-deps pyspark==3.5.5

import functools
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import test_spark
from harness import CHECKOUT, Result, run
from isolation import AS_PLAIN_USER
from slurm import cluster as slurm_cluster

# pytest finds a fixture by its name in the module that uses it.
cluster, java8, unpack_spark = test_spark.cluster, test_spark.java8, test_spark.unpack_spark

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
GUIDES = CHECKOUT / "docs/guides"
PLAIN = ["first-project.md", "switching.md", "old-clusters.md", "lab-store.md"]
LARGE = ["gpus.md", "notebooks.md"]
BLOCK = re.compile(r'(?ms)^```(\w*)(?: title="(.+?)")?\n(.*?)^```\n')
# The hash in a project's name need not have a digit, and a size may change its unit.
VARYING = re.compile(r"-[a-z2-7]{8}\b|\b[\d.]+ [kMG]?i?B\b|\w*\d\w*(\.\d\w*)*")
END_OF_COMMAND = "the command ended with"
WAIT_FOR_JOBS = 'while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done'
SPARK_DEFAULTS = """
spark.driver.memory 600m
spark.executor.memory 600m
spark.ui.enabled false
spark.yarn.am.waitTime 600s
"""


@dataclass(frozen=True)
class Command:
    text: str
    shown: list[str]

    @property
    def fails(self) -> bool:
        return any(line.startswith("error:") for line in self.shown)


def commands_in(block: str) -> Iterator[Command]:
    for text, shown in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block):
        yield Command(text, shown.splitlines())


def is_shown_as(line: str, shown: str) -> bool:
    def masked(text: str) -> str:
        return " ".join(VARYING.sub("0", text).split())

    pattern = re.escape(masked(shown)).replace(re.escape("..."), ".*")
    return bool(re.fullmatch(pattern, masked(line)))


@dataclass(frozen=True)
class Reader:
    """Someone who follows a page. The page's /home/you and /shared are folders in `root`."""

    root: Path
    mirror: Path

    def follow(self, name: str, start: Callable[..., Result] = run, after_block: str = "") -> None:
        page = GUIDES / name
        script, commands = self.set_up(), []
        for language, title, block in BLOCK.findall(page.read_text()):
            if title:
                script.append(f"printf %s {shlex.quote(block)} > {title}")
            elif language == "console":
                for command in commands_in(block):
                    commands.append(command)
                    script.append(command.text.replace("/shared/", f"{self.root}/shared/"))
                    script.append(f"echo {END_OF_COMMAND} $?")
                script.append(after_block)
        assert commands, f"{name} has no commands"

        output = start("bash", "-c", "\n".join(script)).stdout.replace(str(self.root), "")
        results = re.findall(rf"(?s)(.*?){END_OF_COMMAND} (\d+)\n", output)
        faults = []
        for command, (printed, status) in zip(commands, results, strict=True):
            print(f"$ {command.text}\n{printed}", end="")
            if (status != "0") != command.fails:
                faults.append(f"`{command.text}` ended with {status}")
            lines = iter(printed.splitlines())
            for shown in filter(lambda line: line.strip() != "...", command.shown):
                if not any(is_shown_as(line, shown) for line in lines):
                    faults.append(f"`{command.text}` did not print: {shown}")
                    break
        assert not faults, "\n".join(faults)

    def set_up(self) -> list[str]:
        """The mirror is read as a folder, because a cluster's network has no server."""
        variables = {
            "HOME": self.root / "home/you",
            "MLPKG_CONDA_MIRROR": self.mirror / "conda",
            "MLPKG_PYPI_INDEX": self.mirror / "pypi/simple",
            "MLPKG_SOURCE_MIRROR": self.mirror / "sources",
        }
        exports = [f"export {name}={shlex.quote(str(path))}" for name, path in variables.items()]
        return ["exec 2>&1", "unset MLPKG_HOME", *exports, "cd"]


@pytest.fixture(scope="module")
def reader(tmp_path_factory: pytest.TempPathFactory, mirror: Path) -> Reader:
    """One home for all pages, so that Python is unpacked once."""
    root = tmp_path_factory.mktemp("guides")
    (root / "home/you").mkdir(parents=True)
    (root / "shared").mkdir()
    return Reader(root, mirror)


@pytest.mark.parametrize(
    "name", [*PLAIN, *(pytest.param(name, marks=pytest.mark.heavy) for name in LARGE)]
)
def test_a_guide_can_be_followed(reader: Reader, name: str) -> None:
    reader.follow(name)


def test_the_slurm_guide_can_be_followed(reader: Reader) -> None:
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as folder, slurm_cluster(Path(folder)) as slurm:
        reader.follow("slurm.md", slurm.run, after_block=WAIT_FOR_JOBS)


@pytest.mark.heavy
@test_spark.on("3.5.5")
def test_the_spark_guide_can_be_followed(reader: Reader, cluster: test_spark.Cluster) -> None:
    (cluster.spark / "conf").mkdir(exist_ok=True)
    defaults = f"{SPARK_DEFAULTS}spark.yarn.jars local:{cluster.spark}/jars/*\n"
    (cluster.spark / "conf/spark-defaults.conf").write_text(defaults)
    # The executors must do without the reader's home.
    replace(cluster, store=reader.root).start_yarn(reader.mirror / "maven/spark")
    reader.follow("spark.md", functools.partial(cluster.run, *AS_PLAIN_USER))


def test_every_guide_is_followed() -> None:
    assert {page.name for page in GUIDES.iterdir()} == {*PLAIN, *LARGE, "slurm.md", "spark.md"}


def anchors_in(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_in(page: Path) -> Iterator[tuple[Path, str]]:
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere() -> None:
    broken = [
        f"{page.name} links to {target}#{anchor}"
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_leads_to_every_page() -> None:
    readme = CHECKOUT / "README.md"
    assert set(PAGES) - {target for target, _ in links_in(readme)} == {readme}


@functools.cache
def help_of(*command: str) -> str:
    return run("mlpkg", *command, "--help").stdout


def command_lines_in(page: Path) -> Iterator[list[str]]:
    """The words after each `mlpkg` in code, up to those that are meant for another program."""
    text = page.read_text()
    in_blocks = (line for *_, block in BLOCK.findall(text) for line in block.splitlines())
    for code in [*in_blocks, *re.findall(r"`([^`]+)`", BLOCK.sub("", text))]:
        for words in re.findall(r"(?:^|^\$ |&& )mlpkg ([a-z][^#&|`)]*)", code):
            yield words.split(" -- ")[0].split()


def test_every_command_and_option_that_a_page_names_exists() -> None:
    unknown = []
    for page in PAGES:
        for command, *words in command_lines_in(page):
            subcommand = words[:1] if "\nCommands:" in help_of(command) else []
            # After its first word, `run` may be passing options on.
            own_words = words[:1] if command == "run" else words
            options = [word for word in own_words if re.fullmatch(r"--?[a-z-]+", word)]
            known = re.findall(r"--?[a-z-]+", help_of(command, *subcommand))
            unknown += [f"{page.name}: {command} {word}" for word in options if word not in known]
    assert not unknown, "\n".join(unknown)
