def _mlpkg_refill(top, stand_in, source):
    # type: (str, bytes, bytes) -> object
    """Compile this file's real source, with the export's folder in its string literals."""
    import os
    import sys

    root = os.path.normpath(os.path.join(os.path.dirname(os.path.realpath(__file__)), top))
    escaped = root.encode("unicode_escape" if sys.version_info >= (3,) else "string_escape")
    if sys.version_info >= (3,):
        escaped = escaped.replace(b"'", b"\\'")
    escaped = escaped.replace(b'"', b'\\"')
    return compile(source.replace(stand_in, escaped), __file__, "exec", 0, True)
