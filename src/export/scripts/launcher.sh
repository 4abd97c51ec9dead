#!/bin/sh
# Starts the Python of a zip whose unpacker dropped the modes, as Spark 3 does outside YARN.
# Ship it with `--files`. It looks for a folder of its own name, less `.sh`, in the current folder.
name=${0##*/}
root=./${name%.sh}
if [ ! -x "$root/bin/python" ]; then
    # Python's comes last, so that no task starts while another is half way through.
    (cd "$root" && find . -type f ! -path ./bin/python -exec chmod u+x {} + && chmod u+x bin/python) ||
        exit
fi
exec "$root/bin/python" "$@"
