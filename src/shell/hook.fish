set -g _mlpkg_prompted ''
set -g _mlpkg_settled ''

function mlpkg
    # Options such as `-q` and `--color never` may stand before the command.
    set -l _mlpkg_words (string match -rv -- '^(-.*|auto|always|never)$' $argv '')
    switch "$_mlpkg_words[1]"
        case activate deactivate
            # After `cd project; mlpkg activate other`, the project must not have the last word.
            test -z "$_mlpkg_prompted"; or _mlpkg_catch_up
            set -e argv[(contains -i -- $_mlpkg_words[1] $argv)]
            _mlpkg_ask $_mlpkg_words[1] $argv
        case install remove update rollback allow
            $_mlpkg_program $argv; and _mlpkg_ask hook fish --event command
        case '*'
            $_mlpkg_program $argv
    end
end

function _mlpkg_ask --argument-names _mlpkg_command
    set -e argv[1]
    # Unlike a command substitution, a pipe lets the caller redirect the messages.
    $_mlpkg_program $_mlpkg_command --from fish --pid $fish_pid $argv | read -lz _mlpkg_reply
    set -l _mlpkg_status $pipestatus[1]
    test $_mlpkg_status = 0; or return $_mlpkg_status
    set -g _mlpkg_settled ''
    if string match -q '# mlpkg*' -- $_mlpkg_reply
        printf %s $_mlpkg_reply | source
    else
        printf %s $_mlpkg_reply
    end
end

function _mlpkg_export
    set -gx $argv[1] $argv[2]
end

# mlpkg cannot see a variable that is not exported, so the shell keeps that one's value.
function _mlpkg_keep_unexported --argument-names _mlpkg_name
    if set -qg $_mlpkg_name
        set -g _mlpkg_kept_$_mlpkg_name $$_mlpkg_name
    end
end

function _mlpkg_unset --argument-names _mlpkg_name
    set -l _mlpkg_kept _mlpkg_kept_$_mlpkg_name
    set -eg $_mlpkg_name
    if set -q $_mlpkg_kept
        set -g $_mlpkg_name $$_mlpkg_kept
        set -eg $_mlpkg_kept
    end
end

function _mlpkg_same
    set -l real (builtin realpath -- $argv[1] 2>/dev/null)
    test "$real" = "$argv[2]"
end

function _mlpkg_same_project
    set -l folder ''
    set -l nearest ''
    for part in (string split / -- (pwd -P 2>/dev/null | string collect))
        set folder "$folder$part/"
        test -f "$folder"mlpkg.toml -o -f "$folder"pyproject.toml; and set nearest $folder
    end
    test "$MLPKG_VARIANT" = "$_mlpkg_variant"; and contains -- "$nearest" "$_mlpkg_project" "$_mlpkg_project/"
end

function _mlpkg_catch_up
    if test -n "$_mlpkg_settled"; and _mlpkg_unchanged; and _mlpkg_same_project
        return 0
    end
    set -l _mlpkg_event prompt
    test -n "$_mlpkg_prompted"; or set _mlpkg_event first-prompt
    set -g _mlpkg_prompted 1
    if _mlpkg_ask hook fish --event $_mlpkg_event
        set -g _mlpkg_settled 1
        set -g _mlpkg_variant "$MLPKG_VARIANT"
    end
end

function _mlpkg_prompt --on-event fish_prompt
    _mlpkg_catch_up
    # Wrapped this late so that a prompt which is defined after the hook gets the mark too.
    if test -n "$_mlpkg_mark"; and functions -q fish_prompt; and not functions -q _mlpkg_own_prompt
        functions --copy fish_prompt _mlpkg_own_prompt
        function fish_prompt
            # First, while the status is still that of the user's command.
            set -l prompt (_mlpkg_own_prompt | string collect --no-trim-newlines)
            test -n "$MLPKG_NO_PROMPT"; or printf %s $_mlpkg_mark
            printf %s $prompt
        end
    end
end
