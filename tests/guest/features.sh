# shellcheck shell=bash disable=SC2154
# What hwcov offers beside edges, each under the trace unit. The edges must stay exact throughout.
# The architecture's file also sets $puzzles and $hook; $drop_in, the option by which AFL++ finds
# hwcov; $qemu_base; and $second_opinion, the options for another way to the same map.

programs=$BUILD/tests/programs

# write_inputs INPUT...: each becomes inputs/N, and what the subject makes of it natively wanted/N.
write_inputs() {
    local number=10 input
    rm -rf inputs wanted maps
    mkdir inputs wanted
    for input; do
        echo "$input" >"inputs/$number"
        "$subject" <<<"plain ${input#* }" >"wanted/$number"
        number=$((number + 1))
    done
}

check_maps() {
    local file
    for file in wanted/*; do
        check_map "$file" "maps/${file#wanted/}"
    done
}

# show_maps OPTIONS -- PROGRAM: one forkserver runs the inputs. Leaves maps, printed and errors.
show_maps() {
    # Only with -Q does afl-showmap wait more than 10 seconds for a forkserver to start.
    printf '#!/bin/sh\nshift 2\nexec hwcov afl "$@" >printed 2>errors\n' >afl-qemu-trace
    chmod +x afl-qemu-trace
    AFL_PATH=$PWD AFL_FORKSRV_INIT_TMOUT=600000 afl-showmap -Q -q -r -t 120000 -i inputs -o maps \
        -- "$subject" --source "$source" "$@" || true
    [ ! -s errors ] || cat errors
}

# check_served OPTIONS [-- PROGRAM]: the maps are right, and hwcov has nothing to say.
check_served() {
    [[ " $* " == *" -- "* ]] || set -- "$@" -- "$subject"
    show_maps "${only_flow[@]}" "$@"
    check_maps
    [ ! -s errors ]
}

# processes COUNT: so many served the inputs of the mode "process".
processes() {
    [ "$(grep ^process printed | sort -u | wc -l)" -eq "$1" ]
}

test_signal_handlers_are_traced() {
    trace "signals 40 0x5a5a"
    check_exact
}

test_loop_is_traced() {
    write_inputs "process 37 0x1f3" "process 9 0" "process 12 0x7"
    check_served --persistent take --input-args 2,3 --loop-count 2
    processes 2
}

test_hook_is_traced() {
    write_inputs "process 37 0x1f3" "process 9 0"
    check_served --persistent take --hook "$hook"
    processes 1
}

# The start-up runs the routine too, and its counts are in the map only if runs start before it.
test_start_point_is_traced() {
    local file
    write_inputs "plain 37 0x1f3" "plain 9 0"
    check_served --start auto -- "$subject" early
    for file in wanted/*; do
        awk '{ sum[$1 " " $2] += $3 } END { for (edge in sum) print edge, sum[edge] }' \
            <(setarch -R "$subject" again) <(setarch -R "$subject" <"inputs/${file#*/}") >"$file"
    done
    check_served -- "$subject" early
}

test_threads_in_snapshots_are_traced() {
    write_inputs "process 5 0x3" "delegate 37 0x1f3" "plain 9 0" "delegate 12 0x7" "process 5 0x3"
    check_served --start auto --reset snapshot -- "$subject" early
    processes 1
}

test_private_files_are_traced() {
    write_inputs "process 5 0x3" "once 37 0x1f3" "once 9 0" "process 5 0x3"
    check_served --reset snapshot
    processes 1
    [ ! -e mark ]
}

test_heap_checker_is_traced() {
    write_inputs "plain 37 0x1f3" "freed 9 0" "plain 12 0x7"
    show_maps --heap "${only_flow[@]}" -- "$subject"
    check_maps
    [ "$(grep -c "ERROR.*heap-use-after-free" errors)" -eq 1 ]
    fails 1 grep -i -e lost -e warning errors
}

# solves PUZZLE OPTIONS: afl-fuzz finds the crash, which takes CmpLog.
solves() {
    mkdir -p seeds
    echo "The quick brown fox jumps over the lazy dog, twice" >seeds/1
    AFL_BENCH_UNTIL_CRASH=1 AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_DISABLE_TRIM=1 \
        AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_FAST_CAL=1 AFL_NO_AUTODICT=1 \
        afl-fuzz -s 1 -E 3000 -t 20000 -c 0 -i seeds -o "$1" -- \
        "$BUILD/hwcov" afl "${@:2}" -- "$puzzles" "$1" @@ | tail -n 20
    fails 134 "$puzzles" "$1" "$1"/default/crashes/id*0000,*
}

slow_cmplog_beside_the_trace() {
    solves magic --source "$source"
    grep -q "\"source\": *\"$source\"" magic/default/hwcov-status.json
    grep -q '"lost_runs": *0\b' magic/default/hwcov-status.json
}

# Each input has one more byte of the magic number right, and takes the same edges.
test_compare_coverage_and_dictionary() {
    local right magic=$'\x55\x1e\xed'
    mkdir inputs
    for right in 0 1 2 3; do
        printf '....%-44s' "$(head -c "$right" <<<"$magic")" >"inputs/$right"
    done
    show_maps --compcov -- "$puzzles" magic @@
    [ ! -s errors ]
    for right in 1 2 3; do
        [ "$(diff "maps/$((right - 1))" "maps/$right" | grep '^[<>]' | cut -c1)" = '>' ]
    done
    fails 1 "$BUILD/tests/run/afl-drive" dictionary 1 \
        "exec hwcov afl --source $source -- '$puzzles' magic /dev/stdin" >tokens
    grep -qa xyzzy-plugh tokens
    LC_ALL=C grep -qa "$magic^" tokens
}

test_coverage_and_frontier() {
    mkdir inputs
    echo BUx >inputs/1
    hwcov cov --source "$source" -j 1 -t 60000 -i inputs -o report -- "$programs/magic" @@ >summary
    grep -q magic summary
    hwcov frontier report >ranked
    grep -q main ranked
}

# check_triage SOURCE
check_triage() {
    mkdir crashes
    echo segv >crashes/1
    echo BUG >crashes/2
    hwcov triage --source "$1" -j 1 -t 60000 --runs 1 --no-heap --no-minimize -i crashes -o store \
        -- "$programs/magic" @@
    [ "$(grep -l '"main"' store/*/crash.json | wc -l)" -eq 2 ]
    grep -q write store/*/crash.json
}

# On its way to abort(), the program has passed the tests of three bytes, in three lines.
test_triage_has_the_last_branches() {
    local byte line
    check_triage "$source"
    tr -d ' \n' <store/abort*/crash.json | sed 's/.*"last_branches"//; s/"to":{[^}]*}//g' >branches
    for byte in 0 1 2; do
        line=$(grep -n "input\[$byte\] ==" "$here/../programs/magic.c")
        grep -q "\"line\":${line%%:*}\b" branches
    done
}

# qemu_address SYMBOL: where QEMU mode would have it.
qemu_address() {
    printf '%#x' $((qemu_base + 0x$(nm "$subject" | awk -v name="$1" '$3 == name { print $1 }')))
}

# The settings are those of QEMU mode.
test_drop_in() {
    export AFL_PATH=$BUILD/cli/afl AFL_FORKSRV_INIT_TMOUT=600000 AFL_QEMU_PERSISTENT_HOOK=$hook
    AFL_CODE_START=$(qemu_address known_flow) AFL_CODE_END=$(qemu_address known_flow_end)
    AFL_QEMU_PERSISTENT_ADDR=$(qemu_address take)
    export AFL_CODE_START AFL_CODE_END AFL_QEMU_PERSISTENT_ADDR
    write_inputs "plain 37 0x1f3" "plain 9 0"
    HWCOV_OPTIONS="--source $source" \
        afl-showmap "$drop_in" -q -r -t 120000 -i inputs -o maps -- "$subject"
    check_maps
    unset AFL_QEMU_PERSISTENT_{ADDR,HOOK}
    HWCOV_OPTIONS="--source none" \
        fails 2 afl-showmap "$drop_in" -q -t 120000 -o map -- "$subject" <<<"crash 1 0"
}

# agrees PROGRAM ARGS: it behaves as natively, and gives the map that the second opinion does.
agrees() {
    local program=("$programs/$1" "${@:2}") code=0
    "${program[@]}" >native || code=$?
    fails "$code" hwcov run --source "$source" --map traced -- "${program[@]}" >printed 2>errors &&
        fails 1 grep hwcov: errors && diff native printed &&
        fails "$code" hwcov run "${second_opinion[@]}" --map judged -- "${program[@]}" >printed &&
        cmp traced judged
}

# The cases that judge the software source on the host. Generated code is out of a unit's reach.
slow_programs_agree() {
    local cases words wrong=()
    mapfile -t cases < <(grep -rhs --include='*.c' ^AGREES "$here"/../run/{*.c,"$(uname -m)"} |
        cut -d'"' -f2 | grep -v ^generated)
    [ ${#cases[@]} -gt 0 ]
    set +x
    for words in "${cases[@]}"; do
        # shellcheck disable=SC2086
        agrees $words || wrong+=("'$words'")
    done
    echo "of ${#cases[@]}, these differ: ${wrong[*]}"
    [ ${#wrong[@]} -eq 0 ]
}
