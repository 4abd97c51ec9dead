# shellcheck shell=sh disable=SC2154
# Finds or takes in an mlpkg that matches the sender's, and runs it. The sender puts its settings in
# front, and braces around the whole. Binary data follows on stdin, so every path must end in `exit`.

reply() { printf '\n%s%s\n' "$marker" "$1"; }
matches() { [ "$("$1" "$receive" </dev/null)" = "$fingerprint" ]; }

if [ "$(uname -sm)" != "$machine" ]; then
    reply "{\"other-machine\":\"$(uname -sm)\"}"
    exit 1
fi

brought=$HOME/.local/libexec/mlpkg
link=$HOME/.local/bin/mlpkg
for mlpkg in mlpkg "$link" "$brought/$fingerprint" ''; do
    matches "$mlpkg" 2>/dev/null && break
done

if [ -z "$mlpkg" ]; then
    mlpkg=$brought/$fingerprint
    mkdir -p "$brought" "$HOME/.local/bin" || exit 1
    find "$brought" -name '.part.*' -mmin +60 -exec rm -f {} +
    part=$(mktemp "$brought/.part.XXXXXX") || exit 1
    trap 'rm -f "$part"' EXIT
    trap 'exit 1' HUP PIPE TERM
    reply '"wants-mlpkg"'
    head -c "$size" >"$part" && [ "$(wc -c <"$part")" -eq "$size" ] && chmod +rx "$part" || exit 1
    if ! matches "$part"; then
        reply '"cannot-run-mlpkg"'
        exit 1
    fi
    # A host that shares this home may have been faster, and be running it now.
    matches "$mlpkg" 2>/dev/null || mv -f "$part" "$mlpkg" || exit 1
    rm -f "$part"
    case $(readlink "$link") in
    "$brought"/*) ln -sf "$mlpkg" "$link" ;;
    *)
        if [ -e "$link" ] || command -v mlpkg >/dev/null; then
            echo "warning: its own mlpkg is another version, and stays; this one is $mlpkg" >&2
        else
            ln -s "$mlpkg" "$link"
        fi
        ;;
    esac
fi

# A build is known by its seed too, so both ends must have the same one.
unset MLPKG_SEED
if [ -n "$seed_manifest" ]; then
    seed=$(mktemp -d) || exit 1
    trap 'rm -rf "$seed"' EXIT
    printf %s "$seed_manifest" >"$seed/seed.toml" || exit 1
    printf %s "$seed_lock" >"$seed/seed.lock" || exit 1
    export MLPKG_SEED="$seed/seed.toml"
fi
[ -z "$home" ] || export MLPKG_HOME="$home"
"$mlpkg" "$receive" "$timeout"
exit
