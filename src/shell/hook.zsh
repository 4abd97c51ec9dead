
_mlpkg_shell=zsh

_mlpkg_prompt() {
    _mlpkg_catch_up
    _mlpkg_show_mark
}

autoload -Uz add-zsh-hook
add-zsh-hook precmd _mlpkg_prompt
