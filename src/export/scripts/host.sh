# shellcheck shell=sh disable=SC2154
# Prints, as NAME=VALUE lines, what an export must set on a host that has no home for caches, or
# whose NVIDIA driver lies where the loader does not look. The two lists come before this text.
PATH=/usr/bin:/bin
# A bare container may lack some of the commands, and then does without what they would give.
exec 2>/dev/null

# Anyone may have made the folder, and would then choose what this user loads.
own_folder() {
    own=${TMPDIR:-/tmp}/mlpkg-$(id -u)
    mkdir -m 700 "$own"
    # shellcheck disable=SC3067 # every sh on Linux has -O
    [ -O "$own" ] && [ ! -L "$own" ]
}

has_driver() {
    [ -f "$1/libcuda.so.1" ] || return
    case $(readlink -f "$1/libcuda.so.1") in */stubs/*) return 1 ;; esac
    [ "$(head -c 5 "$1/libcuda.so.1" | tail -c 1)" != "$(printf '\001')" ]
}

# The folder holds only the driver's libraries, since their neighbours could hide the export's.
offer() {
    own_folder || return
    links=$own/drivers/$(printf '%s\n' "$1"/libcuda.so* | cksum | tr ' ' -)
    mkdir -p "$links"
    for start in $driver_libraries; do
        for library in "$1/$start"*; do
            [ ! -e "$library" ] || [ -L "$links/${library##*/}" ] || ln -s "$library" "$links"
        done
    done
    echo "LD_LIBRARY_PATH=$links${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
}

offer_driver() {
    IFS=:
    for folder in ${MLPKG_DRIVER_PATH-}; do
        has_driver "$folder" && unset IFS && offer "$(cd "$folder" && pwd)" && return
    done
    for folder in ${LD_LIBRARY_PATH-} /lib64 /usr/lib64 /usr/lib/*-linux-gnu; do
        has_driver "$folder" && return
    done
    unset IFS
    grep -qs /libcuda.so.1 /etc/ld.so.cache && return
    for folder in $driver_folders; do
        has_driver "$folder" && offer "$folder" && return
    done
}

if [ ! -w "${HOME-}" ] && own_folder; then
    [ -n "${XDG_CACHE_HOME-}" ] || echo "XDG_CACHE_HOME=$own/cache"
    [ -n "${XDG_CONFIG_HOME-}" ] || [ -d "${HOME-}/.config" ] || echo "XDG_CONFIG_HOME=$own/config"
fi
offer_driver
