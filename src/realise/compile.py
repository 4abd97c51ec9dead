"""Compile the files that the arguments name, under any Python from 2.7 on.

Writes frames to stdout, each a length in decimal, a newline and that many bytes: first the cache
tag, then one .pyc per file, empty if the file does not compile.
"""

import sys

del sys.path[0]  # The current folder holds a package, which must not be imported.

import marshal


def uint32(number):
    # type: (int) -> bytes
    return bytes(bytearray((number >> shift) & 255 for shift in (0, 8, 16, 24)))


def header(source, modified):
    # type: (bytes, int) -> bytes
    if sys.version_info < (3, 4):
        return __import__("imp").get_magic() + uint32(modified)
    from importlib import util

    if sys.version_info < (3, 7):
        return util.MAGIC_NUMBER + uint32(modified) + uint32(len(source))
    # PEP 552's checked hash outlasts a lost mtime, and gives way once a copy of the source is edited.
    return util.MAGIC_NUMBER + uint32(3) + util.source_hash(source)


def emit(frame):
    # type: (bytes) -> None
    if sys.version_info >= (3,):
        stream = sys.stdout.buffer
    else:
        stream = sys.stdout
    stream.write(str(len(frame)).encode() + b"\n" + frame)


def main():
    # type: () -> None
    emit(sys.implementation.cache_tag.encode() if sys.version_info >= (3,) else b"")
    for path in sys.argv[2:]:
        with open(path, "rb") as file:
            source = file.read()
        try:
            code = marshal.dumps(compile(source, path, "exec", 0, True))
        except MemoryError:
            raise
        except Exception:  # noqa: BLE001 - packages ship templates and code for other Pythons
            emit(b"")
        else:
            emit(header(source, int(sys.argv[1])) + code)


main()
