# shellcheck shell=sh
# Run `. bin/activate` to put this export on PATH and set its variables.

# shellcheck disable=SC3028 # bash and zsh name the file; other shells only keep it open
for mlpkg_root in "${BASH_SOURCE-}" "${ZSH_VERSION:+$0}" "/proc/$$/fd"/*; do
    mlpkg_root=$(command -p readlink -f -- "$mlpkg_root") || continue
    case $mlpkg_root in */bin/activate) break ;; esac
done
mlpkg_root=${mlpkg_root%/bin/activate}
# A login shell inherits the mark that the variables are set, but starts a new PATH.
case ${PATH-} in "$mlpkg_root/bin":*) ;; *) unset MLPKG_EXPORT ;; esac
# shellcheck disable=SC1091
. "$mlpkg_root/.mlpkg/variables.sh"
unset mlpkg_root
