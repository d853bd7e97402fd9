# shellcheck shell=bash disable=SC2154
# Probes on AArch64.

# Writes the file everywhere, with an annotation at each instruction of workout.
annotate_workout() {
    local start end address
    read -r start end < <(nm "$1" | awk '$3 ~ /^workout(_end)?$/ { print $1 }' | sort | paste -s)
    for ((address = 0x$start; address < 0x$end; address += 4)); do
        printf '%#x, ijon_set, w4, 4\n' "$address"
    done >everywhere
}

test_every_instruction_can_have_a_probe() {
    local program
    for program in "$own"/workout{,-no-pie}; do
        annotate_workout "$program"
        fails 126 "$program" 4 >wanted
        fails 126 hwcov run --source none --ijon everywhere -- "$program" 4 storm >found
        diff wanted found
    done
}

test_probes_leave_the_edges_alone() {
    local run=(hwcov run --source etm --range workout-workout_end)
    annotate_workout "$own/workout-no-pie"
    fails 126 "${run[@]}" --edges wanted -- "$own/workout-no-pie" 4
    fails 126 "${run[@]}" --edges found --ijon everywhere -- "$own/workout-no-pie" 4
    check_edges
}

test_cmplog_keeps_all_registers() {
    local code=0 probes
    "$own/workout" 100000 >wanted || code=$?
    [ -s wanted ]
    for probes in jumps traps; do
        fails "$code" "$BUILD/tests/run/afl-drive" cmplog 2 \
            "hwcov afl --source none --probes $probes -- '$own/workout' 100000 storm"
    done
}

test_afl_fuzz_solves_a_magic_value_and_a_string() {
    solves magic --source none
    solves strcmp --source none --probes traps
}
