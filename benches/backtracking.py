"""How long a resolution takes that must walk back through many versions, on a distant index."""

import contextlib
import hashlib
import http.server
import sys
import threading
import time
from collections.abc import Iterator

from contenders import Results
from measuring import Desk, Server

VERSIONS, LATENCY_SECONDS = 300, 0.05
PYTHON = "3.11"


def index_pages() -> dict[str, str]:
    """Only the oldest `client` allows the `core` that `pinner` pins. Each wheel has its metadata."""
    releases = [("pinner", "1", "core==1.0"), ("unrelated", "1", "")]
    for patch in range(VERSIONS):
        releases += [("core", f"1.{patch}", ""), ("client", f"1.{patch}", f"core>=1.{patch}")]
    pages: dict[str, str] = {}
    for name, version, need in releases:
        file = f"{name}-{version}-py3-none-any.whl"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        pages[f"/{file}.metadata"] = metadata + (need and f"Requires-Dist: {need}\n")
        address = f"/{file}#sha256={hashlib.sha256(file.encode()).hexdigest()}"
        link = f'<a href="{address}" data-core-metadata="true">{file}</a>'
        pages[f"/{name}/"] = pages.get(f"/{name}/", "") + link
    return pages


class DistantIndex(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pages = index_pages()

    def do_GET(self) -> None:
        time.sleep(LATENCY_SECONDS)
        body = self.pages.get(self.path, "").encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def distant_index() -> Iterator[str]:
    with Server(("127.0.0.1", 0), DistantIndex) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def walk_back(index: str, desk: Desk) -> Results:
    desk.variables["MLPKG_PYPI_INDEX"] = index
    manifest = desk.folder / "mlpkg.toml"
    # uv has its Python already, so mlpkg's is locked beforehand.
    manifest.write_text(f"packages.python = '{PYTHON}'\npypi.unrelated = '*'\n")
    desk.run("mlpkg", "lock")
    manifest.write_text(manifest.read_text() + "pypi.pinner = '==1'\npypi.client = '*'\n")
    yield "backtracking", "mlpkg", desk.time("mlpkg", "lock")

    (desk.folder / "wanted.txt").write_text("pinner==1\nclient\n")
    options = ["--python", sys.executable, "--python-version", PYTHON, "--index-url", index]
    yield "backtracking", "uv", desk.time("uv", "pip", "compile", *options, "wanted.txt")
