"""Compile the sources that come on stdin, batch by batch, under any Python from 2.7 on.

Both streams hold frames, each a length in decimal, a newline and that many bytes. The first frame
on stdout is the cache tag. A batch is a path and a source for each file, and then an empty frame.
Its answer is one .pyc for each file, which is empty if the file does not compile.

Only built-in modules are imported where that can be helped, since the others have no bytecode yet.
"""

import sys

del sys.path[0]  # Nothing in the current folder may be imported.

import gc
import marshal
import posix

NO_MORE_BATCHES = 3

if sys.version_info >= (3,):
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
else:
    requests, answers = sys.stdin, sys.stdout

if sys.version_info >= (3, 5):
    MAGIC = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
else:
    MAGIC = __import__("imp").get_magic()


def uint32(number):
    # type: (int) -> bytes
    return bytes(bytearray((number >> shift) & 255 for shift in (0, 8, 16, 24)))


def header(source, modified):
    # type: (bytes, int) -> bytes
    if sys.version_info < (3, 3):
        return MAGIC + uint32(modified)
    if sys.version_info < (3, 7):
        return MAGIC + uint32(modified) + uint32(len(source))
    # PEP 552's checked hash outlasts a lost mtime, and gives way once a copy of the source is edited.
    key = int.from_bytes(MAGIC, "little")
    return bytes(MAGIC + uint32(3) + sys.modules["_imp"].source_hash(key, source))


def receive():
    # type: () -> bytes
    length = requests.readline()
    if not length:
        posix._exit(NO_MORE_BATCHES)
    return requests.read(int(length))


def send(frame):
    # type: (bytes) -> None
    answers.write(str(len(frame)).encode() + b"\n" + frame)


def compile_batch():
    # type: () -> None
    # Nobody reads stderr until the end, so a package's warnings would fill the pipe.
    posix.dup2(posix.open("/dev/null", posix.O_WRONLY), 2)
    for path, source in [(path, receive()) for path in iter(receive, b"")]:
        name = path.decode("utf-8") if sys.version_info >= (3,) else path
        try:
            code = marshal.dumps(compile(source, name, "exec", 0, True))
        except MemoryError:
            raise
        except Exception:  # noqa: BLE001 - packages ship templates and code for other Pythons
            send(b"")
        else:
            send(header(source, int(sys.argv[1])) + code)
    answers.flush()


def main():
    # type: () -> None
    gc.disable()
    send(sys.implementation.cache_tag.encode() if sys.version_info >= (3,) else b"")
    answers.flush()
    status = 0
    # What a process has compiled changes the bytes of what it compiles next, so each batch has its own.
    while status == 0:
        if posix.fork() == 0:
            compile_batch()
            posix._exit(0)
        status = posix.wait()[1]
    if status != NO_MORE_BATCHES << 8:
        sys.exit("compiling ended with the wait status " + str(status) + "; is memory short?")
    posix._exit(0)


main()
