# shellcheck shell=bash
# Completion for hwcov. Commands, options and their choices come from --help; with no reply, bash
# completes file names.

_hwcov() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    local hwcov=${1/#\~/$HOME}
    # Bash cuts --option=value into three words.
    if [ "$current" = = ]; then
        current=
    elif [ "$previous" = = ]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if [ "$COMP_CWORD" -eq 1 ] || [ "${COMP_WORDS[1]}" = help ]; then
        words="$("$hwcov" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p') --help --version"
    elif [ "$previous" = -- ]; then
        [[ $current == */* ]] || words=$(compgen -c -- "$current")
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        return
    elif [[ $current == -* ]]; then
        words=$("$hwcov" help "${COMP_WORDS[1]}" 2>/dev/null |
            sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
        words=$("$hwcov" help "${COMP_WORDS[1]}" 2>/dev/null |
            sed -n "s/^  $previous \([a-z-]\+|[a-z|-]\+\).*/\1/p" | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _hwcov hwcov
