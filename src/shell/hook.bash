# shellcheck shell=bash

_mlpkg_shell=bash

_mlpkg_prompt() {
    local _mlpkg_status=$?
    _mlpkg_catch_up
    _mlpkg_show_mark
    # Later prompt commands want the user's status, but under `set -e` it would end the shell.
    [[ $- == *e* ]] || return "$_mlpkg_status"
}

# Called through a variable, so that an exported PROMPT_COMMAND does no harm in a shell without the hook.
_mlpkg_prompt_function=_mlpkg_prompt
if [[ ${PROMPT_COMMAND[*]-} != *_mlpkg_prompt_function* ]]; then
    # shellcheck disable=SC2016
    PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}'${_mlpkg_prompt_function-}'
fi
