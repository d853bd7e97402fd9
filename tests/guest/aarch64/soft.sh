# shellcheck shell=bash disable=SC2154
# The software source on AArch64, alone and beside CoreSight.

# Until the test ends, the machine is one without CoreSight.
hide_the_trace_unit() {
    trap 'umount /sys/bus/event_source/devices' EXIT
    mount -t tmpfs none /sys/bus/event_source/devices
}

# under_soft PREFIX NAME...: makes PREFIX_soft_NAME of each test_NAME that was written for a unit.
under_soft() {
    local name
    for name in "${@:2}"; do
        eval "$1_soft_$name() { source=soft test_$name; }"
    done
}

under_soft test signal_handlers_are_traced
under_soft slow threads_in_snapshots_are_traced triage_has_the_last_branches
under_soft slow threads children exec crash filters_follow_dlopen afl_showmap_fork \
    afl_showmap_snapshot probes_add_no_edge_and_lose_none a_replacement_leaves_the_trace_whole \
    a_library_is_called loop_is_traced hook_is_traced start_point_is_traced \
    private_files_are_traced heap_checker_is_traced compare_coverage_and_dictionary \
    coverage_and_frontier

test_auto_takes_soft_without_a_trace_unit() {
    hide_the_trace_unit
    source=auto trace "children 50 0x77"
    check_exact
}

test_soft_checks_the_heap_and_the_stack() {
    local run=(hwcov run --source soft --all-checks --)
    export HWCOV_HEAP=symbolize=0
    fails 134 "${run[@]}" "$BUILD/tests/shadow/faults" quiet_read_in_slack 2>errors
    grep -q heap-buffer-overflow errors
    fails 134 "${run[@]}" "$BUILD/tests/shadow/overflows" stack_loop 2>errors
    grep -q stack-buffer-overflow errors
}

slow_soft_takes_tagged_pointers() {
    local run=(hwcov run --source soft --all-checks -- "$own/tagged")
    "${run[@]}" correct
    fails 134 "${run[@]}" use_after_free 2>errors
    grep -q heap-use-after-free errors
}

slow_soft_solves_with_cmplog() {
    solves magic --source soft
    solves strcmp --source soft
}

# Only the hardware minds a program that leaves its CPU, which tells the sources apart.
slow_auto_gives_soft_to_the_job_without_a_sink() {
    local first
    export HWCOV_SINK=tmc_etr0
    mkfifo later
    hwcov run --edges first.edges "${only_flow[@]}" -- "$subject" <>later >first.out 2>first.errors &
    first=$!
    until pgrep -x subject >/dev/null; do
        kill -0 "$first"
        sleep 0.1
    done
    source=auto trace "escape 10 0x6" || true
    echo "escape 10 0x6" >later
    wait "$first"
    check_exact
    grep -q "left CPU" first.errors
}

slow_jobs_of_auto_count_as_soft_does() {
    local way rounds
    mkdir inputs
    for rounds in 1 2 3 4 5 6 7 8 9 10 11 12; do
        echo "plain $rounds 0x5" >"inputs/$rounds"
    done
    for way in auto soft; do
        HWCOV_SINK=tmc_etr0 hwcov cov --source "$way" -j 2 -i inputs -t 60000 -o "$way" -- \
            "$subject" 2>errors
        fails 1 grep -i -e warning -e lost errors
    done
    cmp {auto,soft}/*.info
}

afl_fuzz() {
    AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 \
        afl-fuzz -s 1 -i seeds -o findings "$@" | tail -n 20
}

# statistic INSTANCE NAME: its whole part.
statistic() {
    sed -n "s/^$2 *: \([0-9]*\).*/\1/p" "findings/$1/fuzzer_stats"
}

slow_a_campaign_mixes_both_sources() {
    mkdir seeds
    echo Bxx >seeds/1
    afl_fuzz -M etm -E 300 -t 20000 -- "$BUILD/hwcov" afl --source etm -- "$programs/magic" @@
    AFL_IMPORT_FIRST=1 afl_fuzz -S soft -E 1 -t 20000 -- \
        "$BUILD/hwcov" afl --source soft -- "$programs/magic" @@
    [ "$(statistic soft corpus_imported)" -gt 0 ]
    [ "$(statistic soft edges_found)" -ge "$(statistic etm edges_found)" ]
    [ "$(statistic soft total_edges)" -eq "$(statistic etm total_edges)" ]
}

slow_afl_fuzz_on_readelf() {
    hide_the_trace_unit
    mkdir seeds
    echo 'int answer(void) { return 42; }' | cc -x c -c -o seeds/answer.o -
    afl_fuzz -E 5000 -- "$BUILD/hwcov" afl -- /usr/bin/readelf -a @@
    cp findings/default/fuzzer_stats "$OUT/readelf.stats"
    [ "$(statistic default corpus_found)" -gt 20 ]
    [ "$(statistic default stability)" -ge 99 ]
    [ "$(statistic default saved_crashes)" -eq 0 ]
}

# differential MODE CASE...
differential() {
    "$here/../differential/run" --build "$BUILD" --modes "$@" | tee "$OUT/differential-$1.log"
    grep -q ' 0 skipped' "$OUT/differential-$1.log"
}

slow_debians_programs_are_as_native() {
    local cases=(bash bc brotli busybox dash diff fzf gawk grep gzip jq lua luajit make objdump
        openssl openssl-aes pcre2grep perl pigz python3 python3-processes readelf ripgrep-threads sed
        sort sqlite3 tar timeout xargs xmllint xz zsh zstd)
    hide_the_trace_unit
    differential soft "${cases[@]}"
}

slow_debians_programs_pass_the_checks() {
    hide_the_trace_unit
    differential checks bc brotli dash diff gawk grep lua make readelf sort sqlite3 xz
}

# A single-stepper, soft and etm.
slow_three_judges_agree() {
    "$here/units" a64-soft '*' run '@(linking|stacks|threads|signals|processes|crashes|generated)/*'
}

slow_unit_tests_without_a_trace_unit() {
    hide_the_trace_unit
    "$here/units" reset '@(start|threads)/*' files 'private/*' libraries '*' \
        network '@(simulation/@(threads*|each_source*|a_client*)|tools/a_pool*)' \
        probes '@(cmplog|comparisons|compcov|ijon)/*' shadow '@(overflows|resets)/*' \
        coverage 'counts/*' triage 'kinds/*'
}

# Compiling hwcov would take the guest an hour, so the demo finds it built.
slow_demo() {
    hide_the_trace_unit
    mkdir build
    cp -r "$here/../../scripts" .
    ln -s "$BUILD/hwcov" build
    echo 'build product: phony' >build/build.ninja
    scripts/demo 2 | tee "$OUT/demo.log"
}
