# shellcheck shell=bash disable=SC2034,SC2154
# What only CoreSight has. The default sink is like TRBE; tmc_etr0 is shared, and writes frames.
source=etm unpatched_source=soft timeout=1500 wrap_size=0x20000
puzzles=$BUILD/tests/guest/aarch64/puzzles hook=$BUILD/tests/guest/aarch64/libhook.so
drop_in=-A qemu_base=0x5500000000 second_opinion=(--source etm --decoder reference)

# The tests below have the trace IDs of both CPUs.
test_shared_sink() {
    HWCOV_SINK=tmc_etr0 test_threads
}

test_shared_sink_drains_during_a_run() {
    HWCOV_SINK=tmc_etr0 test_ring_wraps
}

test_shared_sink_truncation_is_flagged() {
    HWCOV_SINK=tmc_etr0 test_truncation_is_flagged
}

test_sink_refusals_name_their_remedy() {
    HWCOV_SINK=tmc_etf9 fails 125 trace "plain 1 0"
    grep -q "choose from: tmc_etr0, trbe0, trbe1" errors
    echo 1 >"$standin/busy"
    fails 125 trace "plain 1 0"
    grep -q "sink is busy" errors
}
