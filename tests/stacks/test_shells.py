"""The hook in bash, zsh and fish: on a terminal, in scripts, and through a real sshd."""

# mirror: profile python37

import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pexpect
import pytest
from harness import Profile, run

HOSTILE = 'it\'s "$(touch ran)" `touch ran` (touch ran) \\ * ~ {a,b} %n !! 两\n\t;'
HOOKS = {
    "bash": 'eval "$(mlpkg hook bash)"',
    "zsh": 'eval "$(mlpkg hook zsh)"',
    "fish": "mlpkg hook fish | source",
}
# Each makes the prompt `READY> `, without spelling that out.
STARTUP = {
    "bash": (".bashrc", "PS1=READY'> '; set -u"),
    "zsh": (".zshrc", "PS1=READY'> '; set -u; autoload compinit; compinit -uD"),
    "fish": (".config/fish/config.fish", "function fish_prompt; echo -n READY'> '; end"),
}


class Terminal:
    def __init__(self, *command: str, prompt: str = "READY> ") -> None:
        self.child = pexpect.spawn(
            command[0],
            list(command[1:]),
            encoding="utf-8",
            codec_errors="replace",
            dimensions=(50, 300),
        )
        self.prompt = prompt
        self.read_until(prompt)

    def read_until(self, text: str) -> str:
        self.child.expect_exact(text)
        return self.child.before or ""

    def type(self, keys: str) -> str:
        """What the screen gains, up to the next prompt."""
        self.child.sendline(keys + "; printf '%s-%s\\n' the end")
        return self.read_until("the-end") + self.read_until(self.prompt)

    def variables(self) -> dict[bytes, bytes]:
        self.type("env -0 > ~/variables")
        pairs = (Path.home() / "variables").read_bytes().split(b"\0")[:-1]
        found = dict(pair.split(b"=", 1) for pair in pairs)
        return {name: found[name] for name in found.keys() - {b"_", b"PWD", b"OLDPWD"}}


@pytest.fixture(params=HOOKS)
def shell(request: pytest.FixtureRequest, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    """A user of this shell, with the profiles `alpha` and `beta`, but no hook."""
    name: str = request.param
    program = shutil.which(name)
    assert program, f"{name} is not installed"
    store = tmp_path / "my store"
    variables = {"HOME": tmp_path, "MLPKG_HOME": store, "SHELL": program, "TERM": "xterm"}
    for variable, value in variables.items():
        monkeypatch.setenv(variable, str(value))
    monkeypatch.setenv("WHO", os.fsdecode(b"caf\xe9 '\\"))
    file, text = STARTUP[name]
    # With this folder there, fish does not start reading all man pages in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(f'{text}\nexport PATH="/from-rc:$PATH"\n')
    for profile in ("alpha", "beta"):
        value = json.dumps(HOSTILE, ensure_ascii=False)
        Path(f"{profile}.toml").write_text(f"[env]\nWHO = '{profile}'\n{profile} = {value}\n")
        run("mlpkg", "install", "-p", profile, "-f", f"{profile}.toml")
    return name


@pytest.fixture
def terminal(shell: str) -> Iterator[Terminal]:
    with (Path.home() / STARTUP[shell][0]).open("a") as file:
        print(HOOKS[shell], file=file)
    terminal = Terminal(shell)
    yield terminal
    terminal.child.close(force=True)


def test_profiles_nest_and_all_is_restored(terminal: Terminal) -> None:
    before = terminal.variables()
    assert terminal.type("mlpkg activate alpha").endswith("(alpha) ")
    in_alpha = terminal.variables()
    assert in_alpha[b"alpha"] == HOSTILE.encode()
    assert terminal.type("mlpkg activate beta").endswith("(beta) ")
    assert b"alpha" not in terminal.variables()
    terminal.type("mlpkg deactivate")
    assert terminal.variables() == in_alpha
    assert not terminal.type("mlpkg deactivate").endswith(") ")
    assert terminal.variables() == before
    assert not Path("ran").exists()


def test_it_follows_another_terminal_and_keeps_the_users_changes(terminal: Terminal) -> None:
    path = terminal.variables()[b"PATH"]
    terminal.type('mlpkg activate alpha; export PATH="/mine:$PATH"')
    run("mlpkg", "install", "-p", "alpha", "-f", "beta.toml")
    terminal.type("true")
    assert terminal.variables()[b"WHO"] == b"beta"
    assert "is alpha" in terminal.type("mlpkg rollback; echo is $WHO")
    terminal.type("mlpkg deactivate")
    assert terminal.variables()[b"PATH"] == b"/mine:" + path


def test_entering_an_oddly_named_project(terminal: Terminal) -> None:
    project = Path("odd $(touch ran) %n\n'\x1b[2J")
    (project / "deep").mkdir(parents=True)
    (project / "mlpkg.toml").write_text("[env]\nWHO = 'project'\n")
    Path("link").symlink_to(project / "deep")
    run("mlpkg", "install", cwd=project)
    before = terminal.variables()
    assert "is not allowed" in terminal.type("builtin cd link")
    assert "is not allowed" not in terminal.type("true")
    terminal.type("mlpkg allow")
    assert terminal.variables()[b"WHO"] == b"project"
    assert "is settled" in terminal.type(
        "_mlpkg_unchanged && _mlpkg_same_project && echo is 'settled'"
    )
    terminal.type("builtin cd ~")
    assert terminal.variables() == before
    assert not list(Path().rglob("ran"))


def test_a_child_shell_has_its_own_copy(shell: str, terminal: Terminal) -> None:
    terminal.type("mlpkg activate alpha")
    first = terminal.variables()[b"PATH"].split(b":")[0]
    terminal.child.sendline(shell)
    assert terminal.variables()[b"PATH"].startswith(first + b":/from-rc:")
    terminal.type("mlpkg deactivate")
    assert first not in terminal.variables()[b"PATH"]
    terminal.child.sendline("exit")
    assert terminal.variables()[b"WHO"] == b"alpha"


def test_tab_completes_a_profile(terminal: Terminal) -> None:
    assert terminal.type("mlpkg activate alp\t").endswith("(alpha) ")


@pytest.mark.parametrize("pure", [False, True])
def test_shell_needs_no_hook(shell: str, pure: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))
    monkeypatch.setenv("MINE", "1")
    options = ["--pure"] if pure else []
    terminal = Terminal("mlpkg", "shell", "-p", "alpha", *options, prompt="(alpha) ")
    variables = terminal.variables()
    terminal.child.close(force=True)
    assert b"/store/" in variables[b"PATH"].split(b":")[0]
    assert (b"MINE" in variables, b"/from-rc" in variables[b"PATH"]) == (not pure, not pure)
    assert b"ZDOTDIR" not in variables
    assert not list(Path("tmp").glob("mlpkg*"))


def test_a_strict_script(shell: str) -> None:
    strict, unexported = ([], "set beta") if shell == "fish" else (["-eu"], "typeset beta=")
    unexported += " kept" if shell == "fish" else "kept"
    lines = [HOOKS[shell], unexported, "mlpkg activate beta", "printenv WHO", "mlpkg deactivate"]
    lines += ["mlpkg activate missing 2>/dev/null || echo $beta", "printenv beta || echo hidden"]
    result = run(shell, *strict, "-c", "\n".join(lines))
    assert (result.stdout, result.stderr) == ("beta\nkept\nhidden\n", "")


def test_ssh_host_command(install: Callable[[str], Profile], tmp_path: Path) -> None:
    install("python37")
    for key in ("host", "user"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    Path(".bashrc").write_text(HOOKS["bash"])
    # sshd would start the account's own shell, which for the tests' user may be `nologin`.
    user = os.environ["USER"]
    Path("passwd").write_text(f"{user}:x:{os.getuid()}:{os.getgid()}::{tmp_path}:/bin/bash\n")
    Path("group").write_text(f"{user}:x:{os.getgid()}:\n")
    Path("sshd_config").write_text(
        f"HostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\n"
        f"SetEnv PATH={os.environ['PATH']} MLPKG_HOME={os.environ['MLPKG_HOME']}\n"
    )
    accounts = [f"NSS_WRAPPER_{name.upper()}={tmp_path}/{name}" for name in ("passwd", "group")]
    sshd = ["/usr/sbin/sshd", "-i", "-f", f"{tmp_path}/sshd_config"]
    proxy = shlex.join(["env", "LD_PRELOAD=libnss_wrapper.so", *accounts, *sshd])
    Path("known").write_text("node " + Path("host.pub").read_text())
    ssh = ["ssh", "-F", "none", "-i", "user", "-o", "BatchMode=yes", "-o", f"ProxyCommand={proxy}"]
    ssh += ["-o", "UserKnownHostsFile=known", "node"]

    quiet = run(*ssh, "true")
    assert (quiet.stdout, quiet.stderr) == ("", "")
    assert run(*ssh, "mlpkg activate python37 && python --version").stdout == "Python 3.7.5\n"
