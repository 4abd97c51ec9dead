"""What a user sees on a real terminal of 80 columns, and in a log."""

# mirror: profile python37

import functools
import http.server
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

import pexpect
import pytest
from harness import run

COLUMNS = 80
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
CONTROL = re.compile(r"(\x1b\[[0-9;?]*[A-Za-z]|\r|\n)")


def spawn(*command: str, **variables: str) -> "pexpect.spawn[str]":
    words = [f"{name}={value}" for name, value in {"TERM": "xterm", **variables}.items()]
    return pexpect.spawn(
        "env", [*words, *command], encoding="utf-8", dimensions=(24, COLUMNS), timeout=300
    )


def on_terminal(line: str, **variables: str) -> str:
    """All that `mlpkg LINE` sends to the terminal."""
    with spawn("mlpkg", *line.split(), **variables) as child:
        return str(child.read())


def screen(sent: str) -> list[str]:
    """The rows that stay, once the terminal has obeyed what the bars use to draw themselves."""
    rows = [""]
    row = column = 0
    for part in CONTROL.split(COLOUR.sub("", sent)):
        if part == "\r":
            column = 0
        elif part == "\n":
            row += 1
        elif part == "\x1b[2K":
            rows[row] = ""
        elif move := re.fullmatch(r"\x1b\[(\d+)([AB])", part):
            row += int(move[1]) * (-1 if move[2] == "A" else 1)
        else:
            assert "\x1b" not in part, repr(part)
            for character in part:
                if column == COLUMNS:
                    row, column = row + 1, 0
                    rows += [""] * (row + 1 - len(rows))
                rows[row] = rows[row].ljust(column)[:column] + character + rows[row][column + 1 :]
                column += 1
        rows += [""] * (row + 1 - len(rows))
    return [text.rstrip() for text in rows if text.strip()]


@pytest.fixture
def gate(mirror: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[threading.Event]:
    """A new store, and a conda mirror that keeps every request waiting until this is set."""
    opened = threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            opened.wait()
            super().do_GET()

    handler = functools.partial(Handler, directory=str(mirror))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLPKG_CONDA_MIRROR", f"http://127.0.0.1:{server.server_port}/conda")
        monkeypatch.setenv("MLPKG_HOME", str(Path("store").resolve()))
        yield opened
        opened.set()
        server.shutdown()


@pytest.mark.parametrize(
    "line", ["--help", "install --help", "add", "list --bad", "list --profiles"]
)
def test_colour_unless_it_is_refused(line: str) -> None:
    assert COLOUR.search(on_terminal(line))
    assert "\x1b" not in on_terminal(line, NO_COLOR="1")
    assert "\x1b" not in on_terminal(line, TERM="dumb")
    assert "\x1b" not in on_terminal(f"--color never {line}")


@pytest.mark.parametrize("line", ["--help", "export --help", "list --profiles", "search python"])
def test_pages_and_tables_fit(line: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MLPKG_HOME", str(Path("store").resolve()))
    sent = on_terminal(line)
    assert max(map(len, re.split(r"[\r\n]", CONTROL.sub(r"\n", COLOUR.sub("", sent))))) <= COLUMNS
    piped = run("mlpkg", *line.split())
    assert sorted(" ".join(screen(sent)).split()) == sorted((piped.stdout + piped.stderr).split())


def test_bars_show_each_step_and_leave_nothing(gate: threading.Event) -> None:
    with spawn("mlpkg", "install", "-p", "lab", "zlib") as child:
        child.expect_exact("Resolving `main`")
        early = f"{child.before}{child.after}"
        gate.set()
        sent = early + child.read()
    assert re.search(r"Packages .* \d+ / \d+", sent)
    rows = screen(sent)
    assert rows[-1] == "Installed `lab`, generation 1"
    assert not [row for row in rows if re.search(r" / |\d+s$|[█░]", row)], rows


def test_quiet_shows_nothing(gate: threading.Event) -> None:
    gate.set()
    assert on_terminal("install -q -p lab zlib") == ""
    assert "zlib" in on_terminal("list -q -p lab")


def test_a_log_gets_plain_lines(gate: threading.Event) -> None:
    command = ["mlpkg", "install", "-v", "-p", "lab", "zlib"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert process.stderr
        log = ""
        for line in process.stderr:
            log += line.decode()
            if line.startswith(b"Still working"):
                gate.set()
    assert process.returncode == 0, log
    assert re.search(r"Still working after \d+ s: Resolving `main`", log)
    assert re.search(rf"Fetched {os.environ['MLPKG_CONDA_MIRROR']}/\S+/zlib-", log)
    assert re.search(r"main: zlib \S+, (the newest|not \S+, since)", log)
    assert not re.search(r"[\x1b\r]", log)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_prompt_has_the_projects_name(shell: str, tmp_path: Path) -> None:
    # With this folder there, fish does not start reading all man pages in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    Path("mlpkg.toml").write_text("name = 'vision'\n")
    run("mlpkg", "install")
    with spawn("mlpkg", "shell", "--pure", SHELL=shell, HOME=str(tmp_path)) as child:
        child.expect_exact("(vision) ")
        child.sendline("mlpkg --color never deactivate; printenv MLPKG_PROFILE || echo has' 'left")
        child.expect_exact("has left")
        child.sendline("mlpkg -q activate; printenv MLPKG_PROFILE")
        child.expect(re.escape(tmp_path.name) + r"-\w{8}\r\n")
        child.expect_exact("(vision) ")
