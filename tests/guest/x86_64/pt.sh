# shellcheck shell=bash disable=SC2034,SC2154
# What only Intel PT has.
# This guest's clock is the host's, so the timeout leaves room for a busy one.
source=pt unpatched_source=soft timeout=15000 wrap_size=0x40000
puzzles=$BUILD/tests/probes/puzzles hook=$BUILD/tests/reset/libhook.so
drop_in=-Q qemu_base=0x4000000000 second_opinion=(--source soft)

# with_processor PARAMETERS: another model, until the test ends.
with_processor() {
    trap 'rmmod standin && insmod /guest/standin.ko' EXIT
    rmmod standin
    insmod /guest/standin.ko "$@"
}

# It has no filters, and the driver changes the output region at each interrupt.
test_broadwell() {
    with_processor broadwell=1
    HWCOV_TRACE_BUFFER=0x40000 trace "threads 20 0x5"
    check_exact
}

# The stubs are then traced, and page faults interrupt them.
slow_patches_without_filters() {
    with_processor broadwell=1
    check_patches
}

# The hardware stops at the end of each region, unless the interrupt has come in time.
slow_broadwell_changes_regions() {
    with_processor broadwell=1
    test_ring_wraps
    test_truncation_is_flagged
}

test_hypervisor_is_named() {
    echo 1 >"$standin/suppressed"
    fails 125 trace "plain 1 0"
    grep -q hypervisor errors
}

# A program that knows nothing of these tests gives one map with every source.
test_same_map_as_software() {
    for source in pt soft; do
        trace "some text" --map "$source.map" -- od -c
    done
    [ "$(wc -l <found)" -gt 100 ]
    cmp pt.map soft.map
}

# check_32_bits PROGRAM ARGUMENTS...: the agent is 64-bit code, so the mode changes at each call.
check_32_bits() {
    for source in pt soft; do
        setarch -R hwcov run --source "$source" --map "$source.map" --edges "$source.edges" -- \
            "$BUILD/tests/programs/i386/$1" "${@:2}" >"$source.out" 2>&1 ||
            echo "$?" >>"$source.out"
    done
    diff pt.out soft.out
    [ -s pt.edges ]
    cmp pt.map soft.map
}

slow_32_bit_programs() {
    check_32_bits branches
    check_32_bits branches-static
    check_32_bits processes fork-exec "$BUILD/tests/programs/processes"
    with_processor broadwell=1
    check_32_bits branches
    check_32_bits branches-static
}

test_perf_record() {
    echo "plain 100 0x1234" >input
    perf record -q -e intel_pt/tsc=0/u --per-thread --no-bpf-event -o perf.data -- \
        "$subject-static" <input >wanted
    hwcov decode --edges all perf.data
    awk 'NR == FNR { known[$1]; next } $1 in known' wanted all >found
    check_edges
}

test_unpacked_code_is_traced() {
    ln -s "$subject-static" payload
    trace "plain 20 0x1234" --module '*.unpacked' -- "$BUILD/tests/programs/packer"
    [ -s wanted ]
    [ ! -s errors ]
    # The image has no symbols to narrow the scope by, so there are other edges too.
    awk 'NR == FNR { found[$1 $2] = $3; next } found[$1 $2] != $3 { exit 1 }' found wanted
}

test_generated_code_is_named() {
    trace "" -- "$BUILD/tests/programs/generated" wx
    grep -q "not covered" errors
}
