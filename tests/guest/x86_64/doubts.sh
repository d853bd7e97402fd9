# shellcheck shell=bash disable=SC2034,SC2154
# Where PT, or its driver, would lose trace without a word.

# The range starts after the routine's first instruction, and then at the branch that ends its loop.
test_range_is_entered_by_falling_through() {
    local offsets
    mapfile -t offsets < <(objdump --no-show-raw-insn --disassemble=known_flow "$subject" |
        awk -F: '/^ +[0-9a-f]+:/ { gsub(" ", "", $1); print "0x" $1 }')
    trace "plain 9 0x6" --range "${offsets[1]}-known_flow_end" -- "$subject"
    check_exact
    # Of the last round's edges, only the one out of the loop has both ends in it.
    trace "plain 1 0x0" --range "${offsets[-3]}-known_flow_end" -- "$subject"
    [ "$(wc -l <found)" -eq 1 ]
    grep -qFf found wanted
}

test_output_error_is_flagged() {
    echo 61 >"$standin/output_error"
    for decoder in tuned reference; do
        trace "plain 100 0x6" --decoder "$decoder"
        check_flagged
        grep -q "ToPA ERROR" errors
    done
}
