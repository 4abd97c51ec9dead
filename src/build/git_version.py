"""Gives a copy of a repository what `git archive` would, for tools that read a version from tags."""

import os
import re

KEYWORD = b"$Format:%d$"


def describe(description, top):
    # type: (str, str) -> None
    """`description` is as from `git describe --long`, and `top` holds the project."""
    tag, distance, node = description.rsplit("-", 2)
    commit = node[1:]
    short = "-".join([tag, distance, node[:10]])
    refs = "tag: " + tag if distance == "0" else ""
    for folder in {top, os.getcwd()}:
        with open(os.path.join(folder, ".git_archival.txt"), "w") as file:
            file.write("node: " + commit + "\ndescribe-name: " + short + "\nref-names: " + refs)

    # With git at hand, setuptools-scm takes every tracked file in a package as its data.
    own = ""
    if os.path.exists("MANIFEST.in"):
        with open("MANIFEST.in") as file:
            own = file.read()
    if not any("versioneer" in read(name) for name in ("setup.py", "pyproject.toml")):
        with open("MANIFEST.in", "w") as file:
            file.write("graft .\n" + own)

    version = tag if distance == "0" else tag + "+" + distance + "." + node[:8]
    for folder, _, names in os.walk("."):
        if "_version.py" in names:
            fill_keywords(os.path.join(folder, "_version.py"), version, commit)


def read(path):
    # type: (str) -> str
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return repr(file.read())


def fill_keywords(path, version, commit):
    # type: (str, str, str) -> None
    """Versioneer's module has keywords for `git archive` to fill, unless that has been done."""
    with open(path, "rb") as file:
        text = file.read()
    if KEYWORD in text:
        plain = re.sub(r"[^\w.+/-]", "_", version)
        text = text.replace(KEYWORD, (" (tag: " + plain + ")").encode())
        text = text.replace(b"$Format:%H$", commit.encode())
        with open(path, "wb") as file:
            file.write(text.replace(b"$Format:%ci$", b"1980-01-01 00:00:00 +0000"))
