#compdef hwcov
# Commands, options and their choices come from --help.

local -a found
local hwcov=${~words[1]} option=$words[CURRENT-1] dashes=${words[(i)--]}
if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    found=(${(f)"$($hwcov --help | sed -n 's/^  \([a-z]\+\) \+/\1:/p')"})
    _describe command found
elif (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
elif [[ $PREFIX == -* && $PREFIX != *=* ]]; then
    compadd -- $($hwcov help $words[2] 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p')
else
    compset -P 1 '--*=' && option=${IPREFIX%=}
    [[ $option == --[a-z-]## ]] && found=($($hwcov help $words[2] 2>/dev/null |
        sed -n "s/^  $option \([a-z-]\+|[a-z|-]\+\).*/\1/p" | tr '|' ' '))
    if (( $#found )); then compadd -- $found; else _files; fi
fi
