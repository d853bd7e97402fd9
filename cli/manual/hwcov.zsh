#compdef hwcov
# Commands, options and their choices come from --help.
local -a found
local dashes=${words[(i)--]}
if (( CURRENT == 2 )); then
    found=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z]\+\) \+/\1:/p')"})
    _describe command found
elif (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
elif [[ $PREFIX == -* ]]; then
    compadd -- $($words[1] $words[2] --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')
else
    [[ $words[CURRENT-1] == --* ]] && found=($($words[1] $words[2] --help 2>/dev/null |
        sed -n "s/^  $words[CURRENT-1] \([a-z-]\+|[a-z|-]\+\).*/\1/p" | tr '|' ' '))
    (( $#found )) && compadd -- $found || _files
fi
