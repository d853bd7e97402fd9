# shellcheck shell=bash disable=SC2154
# The agent on AArch64: native runs, resets, loops, the heap checker and the reports.

own=$BUILD/tests/guest/aarch64

# as_native PROGRAM ARGS: the output and exit code are those of a plain run.
as_native() {
    local wanted=0
    "$programs/$1" "${@:2}" >wanted || wanted=$?
    fails "$wanted" hwcov run --source none -- "$programs/$1" "${@:2}" >found
    diff wanted found
}

# serve "INPUTS" OPTIONS -- PROGRAM: one forkserver runs each word. Leaves the file printed.
serve() {
    local number=10 input
    rm -rf inputs maps
    mkdir inputs
    for input in $1; do
        printf %s "$input" >"inputs/$number"
        number=$((number + 1))
    done
    afl-showmap -q -r -t 60000 -i inputs -o maps -- \
        bash -c 'exec "$@" >printed 2>errors' - hwcov afl "${@:2}" || true
    [ ! -s errors ] || cat errors
}

test_signals_are_as_native() {
    as_native signal_handlers
    as_native signal_altstack
    as_native signal_suspend
    as_native signal_restart
    as_native linked
    programs=$own as_native workout 200000 storm
    [ -s found ]
}

test_tasks_are_as_native() {
    as_native threads
    as_native thread_life cancel
    as_native processes fork-exec
    as_native processes spawn
    as_native branches-static
    as_native crash in-handler
}

test_patches_are_as_native() {
    as_native hot_calls-static storm
    as_native hot_calls-static rewrites
    hwcov run --source none -- "$programs/hot_calls-static" sleeps | grep -x few
}

# In about one launch of ten, the heap starts where the executable's stubs would lie.
slow_patches_reach_their_stubs_wherever_the_heap_is() {
    for _ in $(seq 60); do
        hwcov run --source none -- "$programs/hot_calls-static" sleeps | grep -x few
    done
}

test_a_program_without_an_agent_runs_on() {
    cp /usr/bin/id setuid
    chown 65534 setuid
    chmod u+s setuid
    hwcov run --source none -- sh -c './setuid -u' >found 2>errors
    diff <(./setuid -u) found
    grep -q "runs untraced" errors
}

test_snapshot_agrees_with_fork() {
    local program inputs="abc def ghi jkl mno pqr aT bS cq a"
    for program in residue residue-static; do
        serve "$inputs" --source none --reset fork -- "$BUILD/tests/reset/$program" @@
        mv printed forked
        [ "$(wc -l <forked)" -ge 10 ]
        serve "$inputs" --source none --reset snapshot -- "$BUILD/tests/reset/$program" @@
        diff forked printed
    done
}

test_persistent_loop() {
    local loop=(--source none --persistent parse)
    serve "one two" "${loop[@]}" --input-args 2,3 -- "$own/parser"
    diff printed - <<<$'call 1: one 1.5\ncall 2: two 1.5'
    serve "one two" "${loop[@]}" --input-args 2,3 --reset snapshot -- "$own/parser"
    diff printed - <<<$'call 1: one 1.5\ncall 1: two 1.5'
    serve "one three" "${loop[@]}" --hook "$own/libhook.so" -- "$own/parser"
    diff printed - <<<$'call 1: one 3.0\ncall 2: three 3.0'
}

# Runs start at the read, each with the early thread and without the file of the one before.
test_start_point_threads_and_files() {
    write_inputs "process 1 0" "delegate 2 0" "once 3 0" "delegate 4 0" "once 5 0" "process 6 0"
    source=none show_maps --reset snapshot -- "$subject" early
    diff <(cat wanted/* | cut -d' ' -f3) <(grep ^0x printed | cut -d' ' -f3)
    processes 1
    [ ! -s errors ]
    [ ! -e mark ]
}

test_heap() {
    local faults=$BUILD/tests/shadow/faults
    fails 134 hwcov run --source none --heap -- "$faults" read_past_page 2>errors
    grep -q heap-buffer-overflow errors
    grep -q "^[^+].*read_past_page" errors
    serve "s U s" --source none --heap --reset snapshot -- "$BUILD/tests/shadow/turns" @@
    [ "$(grep -c "ERROR.*heap-use-after-free" errors)" -eq 1 ]
}

test_heap_takes_tagged_pointers() {
    local run=(hwcov run --source none --heap -- "$own/tagged")
    "${run[@]}" correct
    fails 134 "${run[@]}" overflow_in_a_call 2>errors
    grep -q heap-buffer-overflow errors
    fails 134 "${run[@]}" use_after_free 2>errors
    grep -q heap-use-after-free errors
}

test_triage_without_a_source() {
    check_triage none
}

# foreign MACHINE: a copy of a program, whose header claims another machine.
foreign() {
    cp "$programs/magic" foreign
    printf '%b' "\\x$1" | dd of=foreign bs=1 seek=18 conv=notrunc
    fails 125 hwcov run --source none -- ./foreign 2>errors
}

test_other_architectures_are_refused() {
    foreign 28
    grep -q "another machine, ARM" errors
    foreign 3e
    grep -q "is x86-64 code, which an AArch64 machine" errors
}
