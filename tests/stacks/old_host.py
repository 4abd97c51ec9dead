"""A machine with glibc 2.17, as CentOS 7 has: conda-forge's sysroot, a shell, and a site's additions."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from harness import Profile, Word, run

MANIFEST = """
[target]
glibc = "2.17"
[packages]
sysroot_linux-64 = "2.17"
bash = "*"
coreutils = "*"
grep = "*"
"""
USER_ID = 4242
SETTINGS = {
    "etc/hosts": "127.0.0.1 localhost\n127.0.0.7 node7\n",
    "etc/passwd": "root:x:0:0::/:/bin/sh\n",
    "etc/nsswitch.conf": "passwd: files site\nhosts: files\n",
}
NSS_MODULE = """
#include <nss.h>
#include <pwd.h>
enum nss_status _nss_site_getpwuid_r(uid_t id, struct passwd *user, char *room, size_t size, int *error) {
    *user = (struct passwd){"only-in-ldap", "x", id, id, "", "/nonexistent", "/bin/sh"};
    return NSS_STATUS_SUCCESS;
}
"""
DRIVER = "int cuInit(unsigned flags) { return 100; }"
# The old ones use what only their own libc has, so they must never be loaded beside a newer one.
PARTS_OF_GLIBC = ["libdl.so.2", "libpthread.so.0", "librt.so.1", "libm.so.6", "libc.so.6"]
ENTER = """
root=$1; shift
while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --rbind "$1" "$root$1"; shift; done
exec unshare --map-user=$0 --map-group=$0 --root="$root" --wd="$PWD" "$@"
"""


@dataclass(frozen=True)
class OldHost:
    root: Path

    @classmethod
    def make(cls, root: Path, parts: Profile) -> "OldHost":
        prefix = (parts.path / "bin/bash").resolve().parents[1]
        unwanted = shutil.ignore_patterns("locale-archive*", "include", "zoneinfo", "*.a")
        sysroot = prefix / "x86_64-conda-linux-gnu/sysroot"
        shutil.copytree(sysroot, root, symlinks=True, ignore=unwanted)
        run("chmod", "-R", "u+w", root)
        # The commands find their libraries from their own folder, and nothing else looks there.
        for folder in ("bin", "lib"):
            shutil.copytree(prefix / folder, root / "opt" / folder, symlinks=True)
        for command in (root / "opt/bin").iterdir():
            (root / "usr/bin" / command.name).symlink_to(f"/opt/bin/{command.name}")
        (root / "usr/bin/sh").unlink(missing_ok=True)
        (root / "usr/bin/sh").symlink_to("bash")
        (root / "bin").symlink_to("usr/bin")
        (root / "tmp").mkdir()
        for path, text in SETTINGS.items():
            (root / path).write_text(text)
        host = cls(root)
        host.add_library("libnss_site.so.2", NSS_MODULE)
        host.add_library("libcuda.so.1", DRIVER)
        return host

    def add_library(self, name: str, source: str) -> None:
        """Its search path puts the host's glibc first, which is the worst that a site can do."""
        file = self.root / "tmp/library.c"
        file.write_text(source)
        parts = [self.root / "lib64" / part for part in PARTS_OF_GLIBC]
        link = f"-Wl,-soname,{name},--no-as-needed,--disable-new-dtags,-rpath,/lib64"
        output = self.root / "usr/lib64" / name
        run("cc", "-shared", "-fPIC", "-nostdlib", link, file, *parts, "-o", output)

    def command(self, *command: Word, seeing: tuple[Path, ...] = ()) -> list[Word]:
        """The words that run a command there. Of this machine it sees the current folder too."""
        shared: list[Word] = ["/dev", "/proc", Path.cwd(), *seeing]
        enter: list[Word] = ["unshare", "-rm", "sh", "-ec", ENTER, str(USER_ID), self.root, *shared]
        return [*enter, "--", "/usr/bin/env", "-i", "PATH=/usr/bin", "LANG=en_US.UTF-8", *command]

    def mlpkg(self, *arguments: Word) -> list[Word]:
        """The binary under test is not static, so it alone is lent this machine's libraries."""
        libraries = Path("/usr/lib/x86_64-linux-gnu")
        binary = Path(str(shutil.which("mlpkg")))
        settings = [f"{name}={value}" for name, value in os.environ.items() if "MLPKG_" in name]
        loader: list[Word] = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        seeing = (libraries, binary.parent, Path(os.environ["MLPKG_HOME"]))
        return self.command(*settings, *loader, binary, *arguments, seeing=seeing)
