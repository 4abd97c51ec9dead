# shellcheck shell=bash disable=SC2154
# What the hooks of bash and zsh share.

_mlpkg_prompted='' _mlpkg_settled='' _mlpkg_project='' _mlpkg_variant='' _mlpkg_mark=${_mlpkg_mark-}

function mlpkg {
    # Options such as `-q` and `--color never` may stand before the command.
    local _mlpkg_word='' _mlpkg_before=0
    for _mlpkg_word in "$@"; do
        case $_mlpkg_word in
            -* | auto | always | never) _mlpkg_before=$((_mlpkg_before + 1)) ;;
            *) break ;;
        esac
    done
    case $_mlpkg_word in
        activate | deactivate)
            # After `cd project && mlpkg activate other`, the project must not have the last word.
            [[ -z $_mlpkg_prompted ]] || _mlpkg_catch_up
            _mlpkg_ask "$_mlpkg_word" "${@:1:$_mlpkg_before}" "${@:$((_mlpkg_before + 2))}"
            ;;
        install | remove | update | rollback | allow)
            "$_mlpkg_program" "$@" && _mlpkg_ask hook "$_mlpkg_shell" --event command
            ;;
        *) "$_mlpkg_program" "$@" ;;
    esac
}

_mlpkg_ask() {
    local _mlpkg_reply _mlpkg_pid=${BASHPID:-$$}
    _mlpkg_reply=$("$_mlpkg_program" "$1" --from "$_mlpkg_shell" --pid "$_mlpkg_pid" "${@:2}") || return
    _mlpkg_settled=''
    case $_mlpkg_reply in
        '# mlpkg'*) eval "${_mlpkg_reply#\# mlpkg}" ;;
        *) printf '%s\n' "$_mlpkg_reply" ;;
    esac
}

_mlpkg_export() { export "$1=$2"; }

# mlpkg cannot see a variable that is not exported, so the shell keeps that one's value.
_mlpkg_keep_unexported() { eval "[[ -z \${$1+set} ]] || _mlpkg_kept_$1=\$$1"; }

_mlpkg_unset() {
    unset -v "$1"
    eval "[[ -z \${_mlpkg_kept_$1+set} ]] || $1=\$_mlpkg_kept_$1"
    unset -v "_mlpkg_kept_$1"
}

_mlpkg_same() { [[ $1 -ef $2 ]]; }

_mlpkg_same_project() {
    local folder=.
    [[ ${MLPKG_VARIANT-} == "$_mlpkg_variant" ]] || return
    until [[ -f $folder/mlpkg.toml || -f $folder/pyproject.toml ]]; do
        if [[ $folder -ef / || ! -d $folder/.. || $folder -ef $folder/.. ]]; then
            [[ -z $_mlpkg_project ]]
            return
        fi
        folder+=/..
    done
    [[ $folder -ef $_mlpkg_project ]]
}

_mlpkg_catch_up() {
    local _mlpkg_event=prompt
    if [[ -n $_mlpkg_settled ]] && _mlpkg_unchanged && _mlpkg_same_project; then
        return 0
    fi
    [[ -n $_mlpkg_prompted ]] || _mlpkg_event=first-prompt
    _mlpkg_prompted=1
    if _mlpkg_ask hook "$_mlpkg_shell" --event "$_mlpkg_event"; then
        _mlpkg_settled=1 _mlpkg_variant=${MLPKG_VARIANT-}
    fi
}

# A theme may have rewritten PS1, and an exported one may come with its parent's mark.
_mlpkg_show_mark() {
    [[ -z ${_mlpkg_shown-} ]] || PS1=${PS1/"$_mlpkg_shown"/}
    _mlpkg_shown=''
    if [[ -n $_mlpkg_mark && -n ${PS1+set} && -z ${MLPKG_NO_PROMPT-} ]]; then
        _mlpkg_shown=$_mlpkg_mark
        PS1=$_mlpkg_mark${PS1/"$_mlpkg_mark"/}
    fi
}
