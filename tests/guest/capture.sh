# shellcheck shell=bash disable=SC2154
# Live capture, the same for both trace units. The architecture's file sets $source; $timeout, in
# milliseconds, for runs that end by themselves; $wrap_size, for the buffer that must wrap; and
# $unpatched_source, which tells the edges of a program whose system calls are not patched.
#
# Starting a program takes a guest a tenth of a second, so the checks start few.

subject=$BUILD/tests/guest/subject
only_flow=(--range known_flow-known_flow_end)
standin=/sys/module/standin/parameters
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
prefix=()

reset_machine() {
    local parameter
    for parameter in "$standin"/!(filters|broadwell); do
        echo 0 >"$parameter"
    done
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    echo 516 >/proc/sys/kernel/perf_event_mlock_kb
}
reset_machine

# trace INPUT [OPTIONS] [-- PROGRAM]: leaves the files wanted, found and errors.
trace() {
    local options=("${@:2}") code=0
    [[ " $* " == *" -- "* ]] || options+=("${only_flow[@]}" -- "$subject")
    echo "$1" >input
    "${prefix[@]}" hwcov run --source "$source" --edges found "${options[@]}" <input >wanted \
        2>errors || code=$?
    [ ! -s errors ] || cat errors
    return "$code"
}

# The files wanted and found add up to the same edges, of which there are some.
check_edges() {
    [ -s wanted ]
    awk '{ excess[$1 " " $2] += FILENAME == "found" ? $3 : -$3 }
        END { for (edge in excess) if (excess[edge]) { print edge, excess[edge]; code = 1 }
              exit code }' wanted found
}

check_exact() {
    check_edges
    [ ! -s errors ]
}

# Some edges, none of them invented, and a word about the rest.
check_flagged() {
    grep -qi -e lost -e missing errors
    awk 'NR == FNR { ran[$1 $2] += $3; next } $3 > ran[$1 $2] { exit 1 }' wanted found
}

# fails CODE COMMAND...
fails() {
    local code=0
    "${@:2}" || code=$?
    [ "$code" -eq "$1" ]
}

test_each_cpu() {
    for cpu in 0 1; do
        prefix=(taskset -c "$cpu")
        trace "plain 100 0x123$cpu"
        check_exact
    done
}

test_reference_decoder_and_recording() {
    trace "plain 100 0x1234" --decoder reference --record recording
    check_exact
    hwcov decode --edges found recording
    check_edges
}

test_threads() {
    trace "threads 50 0x77"
    check_exact
}

# Long enough for the tasks to be preempted.
slow_threads_are_preempted() {
    trace "threads 2000 0x77"
    check_exact
}

test_children() {
    trace "children 50 0x77"
    check_exact
}

test_exec() {
    subject=$subject-static trace "exec 20 0x5"
    check_exact
}

test_crash() {
    local code=0
    trace "crash 30 0x9" || code=$?
    [ "$code" -gt 128 ]
    : >errors
    check_exact
}

# Four libraries for two filters, all loaded during the run.
test_filters_follow_dlopen() {
    for i in 1 2 3 4; do
        cp "$BUILD/tests/guest/libflow.so" "libflow$i.so"
    done
    trace "plug-ins 20 0x3c" --module 'libflow[134].so' -- "$subject" "$PWD"/libflow?.so
    sed -i 7,12d wanted
    check_exact
}

test_filters_outlive_the_first_thread() {
    flow=$BUILD/tests/guest/libflow.so
    trace "orphan 20 0x3c" --module libflow.so -- "$subject" "$flow"
    check_exact
}

# With its filters, the hardware is silent about a long run that is out of scope.
test_filters_reach_the_hardware() {
    cp "$BUILD/tests/guest/libflow.so" .
    echo 100000 >"$standin/padding"
    HWCOV_TRACE_BUFFER=0x4000 trace "plain 100 0" --module libflow.so -- "$subject" || true
    fails 1 grep -i lost errors
    [ ! -s found ]
}

# Over twice the buffer, read from the other CPU and from the target's own.
test_ring_wraps() {
    echo 32 >"$standin/padding"
    export HWCOV_TRACE_BUFFER=$wrap_size
    for cpus in 0,1 1; do
        prefix=(taskset -c "$cpus")
        trace "plain $((wrap_size * 12000 / 0x40000)) 0xf0f0f0f0f0f0f0f0"
        check_exact
    done
}

# The kernel turns a full event off on CPU 1, but not on CPU 0.
test_truncation_is_flagged() {
    echo 40000 >"$standin/padding"
    export HWCOV_TRACE_BUFFER=0x4000
    for cpu in 0 1; do
        prefix=(taskset -c "$cpu")
        trace "plain 10 0x6"
        check_flagged
        grep -q HWCOV_TRACE_BUFFER errors
    done
}

test_overflow_is_flagged() {
    echo 7 >"$standin/overflow_period"
    trace "plain 100 0x6"
    check_flagged
    [ -s found ]
}

test_escape_is_flagged() {
    trace "escape 10 0x6"
    check_flagged
    grep -q "left CPU" errors
}

# An old default for locked memory: the buffer shrinks to fit.
test_unprivileged_user() {
    prefix=(prlimit --memlock=65536 "${as_nobody[@]}")
    trace "threads 20 0x5"
    check_exact
}

test_refusals_name_their_remedy() {
    prefix=(prlimit --memlock=0 "${as_nobody[@]}")
    echo 3 >/proc/sys/kernel/perf_event_paranoid
    fails 125 trace "plain 1 0"
    grep -q "sysctl kernel.perf_event_paranoid=2" errors
    "${prefix[@]}" hwcov doctor >report || true
    grep -q "perf_event_paranoid=2" report
    reset_machine
    echo 0 >/proc/sys/kernel/perf_event_mlock_kb
    fails 125 trace "plain 1 0"
    grep -q "ulimit -l" errors
}

test_auto_takes_the_hardware() {
    source=auto trace "escape 10 0x6"
    grep -q "left CPU" errors
}

test_auto_compares_the_hardware_with_soft() {
    echo "plain 20 0x1234" >input
    hwcov cov -i input -t 60000 "${only_flow[@]}" -- "$subject" 2>errors
    grep -q "$source gives the same maps as soft" errors
}

test_auto_distrusts_a_unit_that_always_loses_trace() {
    echo 7 >"$standin/overflow_period"
    source=auto trace "plain 10 0x6" || true
    grep -q "fails on a known routine" errors
}

test_selftest() {
    export HWCOV_TRACE_BUFFER=0x4000
    hwcov doctor --selftest >report
    grep -q '2 address filters, a buffer of 16 KiB' report
    hwcov decode --edges found hwcov-selftest
    [ "$(wc -l <found)" -eq 6 ]
    echo 7 >"$standin/overflow_period"
    fails 1 hwcov doctor --selftest --record failed
    [ -s failed/recording.json ]
}

# check_map EDGES MAP: but for its reserved slots, afl-showmap's map has the counts of the edges.
check_map() {
    awk -F'[: ]' 'NR == FNR { left[$3] += /^0x/; next } $1 >= 4 { left[$2 + 0]-- }
        END { for (count in left) if (left[count]) exit 1 }' "$1" "$2"
}

# One forkserver serves all inputs, so a crash or a timeout must leave no mark on the next run.
check_showmap() {
    local runs=("plain 37 0x1f3" "plain 90 0" "crash 11 0x30" "hang 12 0x7" "threads 9 0x3") run
    mkdir inputs
    for run in "${!runs[@]}"; do
        echo "${runs[run]}" >"inputs/$run"
        "$subject" <<<"${runs[run]/@(crash|hang)/plain}" >"wanted-$run"
        [ -s "wanted-$run" ]
    done
    echo "${runs[0]}" >inputs/again
    # Only with -Q does afl-showmap wait more than 10 seconds for a forkserver to start.
    printf '#!/bin/sh\nexec hwcov afl %s "$@"\n' "--source $source ${only_flow[*]} $*" >afl-qemu-trace
    chmod +x afl-qemu-trace
    AFL_PATH=$PWD AFL_FORKSRV_INIT_TMOUT=600000 \
        afl-showmap -Q -q -r -t "$timeout" -i inputs -o maps -- "$subject" || true
    for run in "${!runs[@]}"; do
        check_map "wanted-$run" "maps/$run"
    done
    cmp maps/0 maps/again
}

test_afl_showmap_fork() {
    check_showmap --reset fork
}

test_afl_showmap_snapshot() {
    check_showmap --reset snapshot
}

# The C library of a static program is in scope, and so are the system calls that get patched.
check_patches() {
    local run=(--entry edges -- "$BUILD/tests/programs/hot_calls-static" edges)
    source=$unpatched_source HWCOV_NO_PATCHES=1 trace "" "${run[@]}"
    mv found unpatched
    [ "$(wc -l <unpatched)" -gt 5 ]
    trace "" --record recording "${run[@]}"
    [ ! -s errors ]
    diff unpatched found
    hwcov decode --strict --decoder reference --edges found recording
    diff unpatched found
}

test_patches_add_no_edge_and_lose_none() {
    check_patches
}

# Each branch then runs outside the filter, and the agent has to report it.
test_probes_add_no_edge_and_lose_none() {
    objdump --disassemble=known_flow "$subject" |
        awk -F: '/^ +[0-9a-f]+:/ { print "0x" $1 ", inc, 0, 1" }' | tr -d ' ' >notes
    trace "plain 20 0x1234" --ijon notes
    check_exact
}

test_a_replacement_leaves_the_trace_whole() {
    local folder=$BUILD/tests/libraries program way options=()
    local stand_ins=$folder/libstand-ins.so
    for way in check_licence:lenient weigh:heavier tiny:next strlen:longer drain:once; do
        options+=(--replace "${way%:*}=$stand_ins:${way#*:}")
    done
    for program in "$folder"/licensed{,-static}; do
        for way in none "$source"; do
            [ "$(printf Lo | hwcov run --source "$way" --strict "${options[@]}" -- "$program")" = \
                "[1]0 1126 1 102 102" ]
        done
    done
    [ "$(printf d | hwcov run --source none "${options[@]}" -- "$program")" = 10 ]
    [ "$(printf h | hwcov run --source none --replace "tiny=$stand_ins:noisy" -- "$program")" = \
        "123456789 177" ]
    # These originals run whole, so the program's own edges are those of a plain run.
    local run=(hwcov run --source "$source" --strict --range main-drain)
    printf K9 | "${run[@]}" --edges wanted -- "$program"
    printf K9 | "${run[@]}" --edges found "${options[@]:0:4}" --replace tiny=return:0 -- "$program"
    check_edges
}

test_a_library_is_called() {
    printf A | hwcov run --source "$source" --strict --edges found --heap \
        --call 'show(text, size, 1.5, "s", 1, 2, 3, 4, 5, ref:size, buffer:3)' \
        -- "$BUILD/tests/libraries/librecords.so" >output
    [ "$(cat output)" = "A 1 1.50 s 1 2 3 4 5 1 0" ]
}
