"""Makes `sys.executable` a path that follows installs, under any Python from 2.7 on.

A Python that is started by that path enters the profile as `mlpkg run` would, unless its parent is
in the profile already. Then it goes back to the parent's generation.
"""

import os
import sys

MYPY = False
if MYPY:
    from typing import Any

# What a recorded variable has in place of the user's home.
HOME_WORD = "/dev/null/mlpkg-home"


def command_line():
    # type: () -> list[Any]
    with open("/proc/self/cmdline", "rb") as file:
        return file.read().split(b"\0")[:-1]


def profile_called_by(top, profiles):
    # type: (str, str) -> Any
    """The name of the profile whose link is `top`, or is what a project's link leads to."""
    if os.path.basename(os.path.dirname(top)) != "profiles" and os.path.islink(top):
        top = os.readlink(top)
    folder, name = os.path.split(top)
    return name if os.path.realpath(folder) == os.path.realpath(profiles) else None


def wants_current_generation():
    # type: () -> bool
    """Recipes name the modules that are no part of their parent's job."""
    modules = os.environ.get("MLPKG_FRESH_MODULES")
    if not modules:
        return False
    words = [word.decode("latin-1") for word in command_line()[1:]]
    while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
        del words[: 2 if words[0] in ("-X", "-W") else 1]
    return len(words) > 1 and words[0] == "-m" and words[1] in modules.split(":")


def variables_of(generation):
    # type: (str) -> dict[str, Any]
    import json

    def text(value):
        # type: (Any) -> Any
        native = value if isinstance(value, str) else value.encode("utf-8")
        return native.replace(HOME_WORD, os.path.expanduser("~"))

    with open(os.path.join(generation, ".mlpkg", "profile.json"), "rb") as file:
        recorded = json.loads(file.read().decode("utf-8"))["variables"]
    variables = {"PATH": []}  # type: dict[str, Any]
    for name, value in recorded.items():
        if isinstance(value, list):
            variables[text(name)] = [text(folder) for folder in value]
        elif isinstance(value, dict):
            variables[text(name)] = {"default": text(value["default"])}
        else:
            variables[text(name)] = text(value)
    variables["PATH"].append(os.path.join(generation, "bin"))
    return variables


def leave(generation):
    # type: (str) -> None
    for name, value in variables_of(generation).items():
        now = os.environ.pop(name, None)
        if isinstance(value, list):
            now = ":".join(folder for folder in (now or "").split(":") if folder not in value)
        if now and now != (value["default"] if isinstance(value, dict) else value):
            os.environ[name] = now
    os.environ.pop("MLPKG_OVERLAY", None)


def enter(name, generation):
    # type: (str, str) -> None
    os.environ.setdefault("PATH", "/usr/bin:/bin")
    for variable, value in variables_of(generation).items():
        if isinstance(value, list):
            os.environ[variable] = ":".join(filter(None, value + [os.environ.get(variable)]))
        elif isinstance(value, dict):
            os.environ.setdefault(variable, value["default"])
        else:
            os.environ[variable] = value
    os.environ.update(MLPKG_PROFILE=name, MLPKG_GENERATION=generation)


def take_lease(home, generation):
    # type: (str, str) -> None
    """Keeps the generation from a `gc` on any host, for as long as this process lives."""
    import hashlib

    machine = os.uname()[1] + " " + os.readlink("/proc/self/ns/pid")
    with open("/proc/self/stat", "rb") as stat:
        started = stat.read().rpartition(b")")[2].split()[19].decode()
    name = ".".join([hashlib.sha256(machine.encode()).hexdigest()[:12], str(os.getpid()), started])
    with open(os.path.join(home, "leases", name), "a") as lease:
        lease.write("holder " + os.uname()[1] + "\n" + os.path.basename(generation) + "\n")


def keep_interpreter():
    # type: () -> None
    home = os.path.dirname(os.path.dirname(sys.prefix))
    profiles = os.path.join(home, "profiles")
    top = os.path.dirname(os.path.dirname(sys.executable or ""))
    entered, active = os.environ.get("MLPKG_GENERATION", ""), os.environ.get("MLPKG_PROFILE", "")
    is_inside = bool(entered) and (top == entered or os.environ.get("CONDA_PREFIX") == sys.prefix)
    called = None if top in (entered, sys.prefix) else profile_called_by(top, profiles)
    name = called or (is_inside and active)
    if not name:
        return
    link = os.path.join(profiles, name)
    wanted = entered
    if name != active or not os.path.isdir(entered) or wants_current_generation():
        wanted = os.path.join(home, "store", os.path.basename(os.path.realpath(link)))
    python = os.path.join(wanted, "bin", "python")
    if wanted == entered and is_inside:
        # A frozen job must outlast even the removal of its profile.
        if "MLPKG_JOB" not in os.environ and os.path.exists(os.path.join(link, "bin", "python")):
            sys.executable = os.path.join(link, "bin", "python")
    elif os.path.exists(python):
        if wanted != entered:
            if os.path.isdir(entered):
                leave(entered)
            enter(name, wanted)
        try:
            take_lease(home, wanted)
        except EnvironmentError:  # noqa: UP024 - two classes in Python 2
            pass  # Someone else's store, or a full one, takes no lease. It can still be used.
        os.execv(python, [python] + command_line()[1:])


keep_interpreter()
