# shellcheck shell=bash disable=SC2154
# A sink with one owner, on a machine with more CPUs than that.

test_shared_sink_serves_the_default_jobs() {
    mkdir inputs
    for rounds in 1 2 3 4; do
        echo "plain $rounds 0x5" >"inputs/$rounds"
    done
    HWCOV_SINK=tmc_etr0 hwcov cov --source etm -i inputs -t 60000 "${only_flow[@]}" -- "$subject" \
        2>errors
    grep -q "running 1 at a time" errors
    fails 1 grep -i -e warning -e lost errors
}
