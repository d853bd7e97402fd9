/* Discovery, on a made-up sysfs. */
#include <errno.h>

#include "base/file.h"
#include "collector/perf/sinks.h"
#include "tests/support/support.h"

#define PT "sys/bus/event_source/devices/intel_pt/"
#define ETM "sys/bus/event_source/devices/cs_etm/"

static struct pmu pmu;

static void put(const char *path, const char *content)
{
    const char *file = scratch(path), *line = format("%s\n", content);
    assert_ok(file_make_folder(format("%.*s", (int)(strrchr(file, '/') - file), file)));
    assert_ok(file_write(file, line, strlen(line)));
}

/* On a machine of four CPUs. */
static int discover(pmu_discover function, const char *sink)
{
    struct pmu_request request = {.root = scratch("."), .sink = sink, .first_cpu = 1};
    for (int cpu = 0; cpu < 4; cpu++)
        CPU_SET(cpu, &request.cpus);
    return function(&request, &pmu);
}

static void put_processor(const char *vendor, const char *flags)
{
    put("proc/cpuinfo", format("processor\t: 0\nvendor_id\t: %s\ncpu family\t: 6\n"
                               "model\t\t: 158\nmodel name\t: 7\nstepping\t: 10\n"
                               "flags\t\t: fpu %s\n\nmodel\t: 1",
                               vendor, flags));
}

static void put_etm(void)
{
    put(ETM "type", "9");
    put(ETM "nr_addr_filters", "8");
    put(ETM "format/sinkid", "config2:0-31");
    put(ETM "cpu3/nr_addr_cmp", "0x4");
    put(ETM "cpu3/trcidr/trcidr0", "0x28000ea1");
    put(ETM "cpu3/trcidr/trcidr8", "0x10");
    put(ETM "cpu3/mgmt/trcdevarch", "0x47705a13");
}

Test(pmu, pt_takes_every_bit_from_sysfs)
{
    put_processor("GenuineIntel", "intel_pt");
    put(PT "type", "10");
    put(PT "nr_addr_filters", "2");
    put(PT "format/noretcomp", "config1:37");
    assert_ok(discover(pmu_discover_pt, NULL));
    cr_assert_eq(pmu.attr.type, 10);
    cr_assert_eq(pmu.attr.config, 0);
    cr_assert_eq(pmu.attr.config1, 1ULL << 37);
    cr_assert_eq(pmu.filter_count, 2);
    cr_assert_eq(pmu.cpu, 1);
    cr_assert(pmu.format.pt.no_return_compression);
    cr_assert(pmu.format.pt.family == 6 && pmu.format.pt.model == 158 &&
              pmu.format.pt.stepping == 10);
}

Test(pmu, fields_may_be_split_and_refuse_what_does_not_fit)
{
    put(PT "type", "10");
    put(PT "format/split", "config:1,4-6");
    put(PT "format/wide", "config:60-64");
    put(PT "format/elsewhere", "config9:1");
    assert_ok(discover(pmu_discover_pt, NULL));
    cr_assert_not(pmu.format.pt.no_return_compression);
    cr_assert_not(pmu_set_field(&pmu, "split", 0x1f));
    cr_assert_not(pmu_set_field(&pmu, "wide", 1));
    cr_assert_not(pmu_set_field(&pmu, "elsewhere", 1));
    cr_assert(pmu_set_field(&pmu, "split", 0xb));
    cr_assert_eq(pmu.attr.config, 0x52);
}

Test(pmu, absent_pt_is_explained)
{
    const char *cases[][3] = {{"AuthenticAMD", "", "not an Intel processor"},
                              {"GenuineIntel", "hypervisor", "virtual machine"},
                              {"GenuineIntel", "intel_pt", "kernel does not drive it"},
                              {"GenuineIntel", "", "firmware"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_processor(cases[i][0], cases[i][1]);
        cr_assert_eq(discover(pmu_discover_pt, NULL), -ERROR_UNSUPPORTED);
        assert_contains(error_message(), cases[i][2]);
    }
}

Test(pmu, etm_takes_a_cpu_that_has_a_source)
{
    put_etm();
    put(ETM "sinks/tmc_etr0", "0x9a3c01f2");
    assert_ok(discover(pmu_discover_etm, "tmc_etr0"));
    cr_assert_eq(pmu.cpu, 3);
    cr_assert_eq(pmu.filter_count, 4);
    cr_assert_eq(pmu.attr.config2, 0x9a3c01f2);
    cr_assert_eq(pmu.format.etm.trctraceidr, 0x16);
    cr_assert_eq(pmu.format.etm.trcidr8, 0x10);
    cr_assert_eq(pmu.format.etm.trcdevarch, 0x47705a13);
}

Test(pmu, etm_says_which_part_is_missing)
{
    cr_assert_eq(discover(pmu_discover_etm, NULL), -ERROR_UNSUPPORTED);
    assert_contains(error_message(), "no cs_etm PMU");
    put(ETM "type", "9");
    cr_assert_eq(discover(pmu_discover_etm, NULL), -ERROR_UNSUPPORTED);
    assert_contains(error_message(), "no trace unit for any CPU");
    put_etm();
    cr_assert_eq(discover(pmu_discover_etm, NULL), -ERROR_SYSTEM);
    assert_contains(error_message(), "has no sink");
    put(ETM "sinks/trbe10", "0x1");
    put(ETM "sinks/trbe2", "0x2");
    cr_assert_eq(discover(pmu_discover_etm, "etr"), -ERROR_USAGE);
    assert_contains(error_message(), "choose from: trbe2, trbe10");
}

Test(pmu, an_etm_that_may_not_trace_is_refused)
{
    put_etm();
    put(ETM "sinks/trbe3", "0x1");
    put(ETM "cpu3/mgmt/trcauthstatus", "0x8c");
    assert_ok(discover(pmu_discover_etm, NULL));
    put(ETM "cpu3/mgmt/trcauthstatus", "0xc8");
    cr_assert_eq(discover(pmu_discover_etm, NULL), -ERROR_SYSTEM);
    assert_contains(error_message(), "authentication is off for CPU 3");
}

static void connect_devices(const char *from, int port, const char *to)
{
    cr_assert_eq(shell("mkdir -p %s/connections %s && ln -s \"$PWD/%s\" %s/connections/out:%d",
                       from, to, to, from, port)
                     .code,
                 0);
}

/* CPUs 0 and 1 reach an ETR behind an ETF; 2 and 3 reach an ETF alone. */
static struct pmu_request put_two_clusters(void)
{
    struct pmu_request request = {.root = scratch(".")};
    put(ETM "type", "9");
    put(ETM "format/sinkid", "config2:0-31");
    for (int cpu = 0; cpu < 4; cpu++) {
        CPU_SET(cpu, &request.cpus);
        put(format(ETM "cpu%d/trcidr/trcidr0", cpu), "0x28000ea1");
        connect_devices(format(ETM "cpu%d", cpu), 0, format("funnel%d", cpu / 2));
    }
    connect_devices("funnel0", 0, "tmc_etf0");
    connect_devices("tmc_etf0", 1, "tmc_etr0");
    connect_devices("funnel1", 0, "tmc_etf1");
    put(ETM "sinks/tmc_etf0", "0x1");
    put(ETM "sinks/tmc_etf1", "0x2");
    put(ETM "sinks/tmc_etr0", "0x3");
    return request;
}

Test(pmu, each_shared_sink_has_one_seat)
{
    struct pmu_request request = put_two_clusters();
    struct source_seat seats[3] = {0};
    cr_assert_eq(sinks_count_seats(&request), 2);
    cr_assert(sinks_take_seat(&request, &seats[0]) && seats[0].is_held && seats[0].cpu == 0);
    cr_assert(sinks_take_seat(&request, &seats[1]) && seats[1].is_held && seats[1].cpu == 2);
    cr_assert_not(sinks_take_seat(&request, &seats[2]));
    request.sink = "tmc_etr0";
    cr_assert_eq(sinks_count_seats(&request), 1);
    cr_assert_not(sinks_take_seat(&request, &seats[2]));
    source_seat_release(&seats[0]);
    cr_assert(sinks_take_seat(&request, &seats[2]));
}

Test(pmu, trbe_needs_no_seat)
{
    struct pmu_request request = put_two_clusters();
    for (int cpu = 0; cpu < 4; cpu++)
        put(format(ETM "sinks/trbe%d", cpu), "0x4");
    struct source_seat seat = {0};
    cr_assert_eq(sinks_count_seats(&request), SIZE_MAX);
    cr_assert(sinks_take_seat(&request, &seat) && !seat.is_held);
}

Test(pmu, refusals_have_remedies)
{
    put(PT "type", "10");
    assert_ok(discover(pmu_discover_pt, NULL));
    put("proc/sys/kernel/perf_event_paranoid", "2");
    pmu_explain_refusal(&pmu, EPERM);
    assert_contains(error_message(), "seccomp");
    pmu_explain_refusal(&pmu, EBUSY);
    assert_contains(error_message(), "another tracer");
    put("proc/sys/kernel/perf_event_paranoid", "4");
    pmu_explain_refusal(&pmu, EACCES);
    assert_contains(error_message(), "perf_event_paranoid is 4");
}

Test(pmu, settings_come_from_the_environment)
{
    struct pmu_request request;
    setenv("HWCOV_TRACE_BUFFER", " 0X10000 ", true);
    setenv("HWCOV_SINK", "", true);
    assert_ok(pmu_request_init(&request));
    cr_assert_eq(request.buffer_size, 0x10000);
    cr_assert_null(request.sink);
    setenv("HWCOV_TRACE_BUFFER", "big", true);
    cr_assert_eq(pmu_request_init(&request), -ERROR_USAGE);
}

Test(pmu, sources_of_one_process_take_different_cpus)
{
    struct pmu_request request = {.first_cpu = 5};
    CPU_SET(0, &request.cpus);
    CPU_SET(5, &request.cpus);
    for (int i = 0; i < 4; i++) {
        pmu_request_take_turn(&request);
        cr_assert_eq(pmu_pick_cpu(NULL, &request, NULL), i % 2 ? 0 : 5);
    }
}
