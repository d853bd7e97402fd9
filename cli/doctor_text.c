#include "cli/doctor_text.h"

#include <stdbool.h>
#include <string.h>

#include "base/document.h"

/* Below this gain, a later entry point is not worth the coverage that it skips. */
#define WORTHWHILE_GAIN 1.05

static const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_verdicts(const char *title, const json_t *verdicts)
{
    printf("%s\n", title);
    for (size_t i = 0; i < json_array_size(verdicts); i++) {
        const json_t *verdict = json_array_get(verdicts, i);
        bool works = document_is_true(verdict, "works");
        printf("  %-13s %s%s\n", string_at(verdict, "name"),
               works ? "works" : "no: ", works ? "" : string_at(verdict, "why_not"));
        if (string_at(verdict, "details"))
            printf("  %-13s %s\n", "", string_at(verdict, "details"));
    }
}

static void print_selftest(const json_t *selftest)
{
    const json_t *passed = json_object_get(selftest, "passed");
    printf("\nSelf-test\n");
    for (size_t i = 0; i < json_array_size(passed); i++) {
        const json_t *outcome = json_array_get(passed, i);
        printf("  passed: %s (%.0f decisions%s)\n", string_at(outcome, "name"),
               number_at(outcome, "decisions"),
               number_at(outcome, "gaps") != 0 ? ", with gaps that the sink reported" : "");
    }
    printf("  %s\n",
           document_is_true(selftest, "works") ? "The hardware gives exact edges." : "FAILED");
    if (string_at(selftest, "recording"))
        printf("  The recording, for a bug report, is in %s.\n", string_at(selftest, "recording"));
}

static void print_lines(const json_t *object, const char *key)
{
    const json_t *lines = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(lines); i++)
        printf("      %s\n", json_string_value(json_array_get(lines, i)));
}

static void print_trial(const char *name, const json_t *trial)
{
    if (!json_is_object(trial))
        return;
    printf("  %-13s ", name);
    if (document_is_true(trial, "timed_out")) {
        printf("timed out; does the program wait for other input than @@ or its stdin?\n");
        return;
    }
    bool crashed = number_at(trial, "signal") != 0;
    printf("%.0f exec/s, stability %.2f%%, %.0f map slots, %s %.0f",
           number_at(trial, "execs_per_sec"), number_at(trial, "stability"),
           number_at(trial, "map_slots"), crashed ? "signal" : "exit code",
           number_at(trial, crashed ? "signal" : "exit_code"));
    if (number_at(trial, "lost_runs") != 0)
        printf(", %.0f runs lost trace", number_at(trial, "lost_runs"));
    putchar('\n');
    print_lines(trial, "variation");
}

static void print_snapshot_advice(const json_t *target)
{
    const json_t *snapshot = json_object_get(target, "snapshot");
    const char *why = string_at(target, "why_fork");
    if (string_at(target, "why_no_snapshot"))
        printf("  %s\n", string_at(target, "why_no_snapshot"));
    else if (json_is_object(snapshot) && !document_is_true(snapshot, "keeps_process"))
        printf("  Runs do what a snapshot cannot undo, so --reset auto will fork%s%s.\n",
               why ? ": " : "", why ? why : "");
    else if (document_is_true(target, "snapshot_agrees"))
        printf("  Snapshot and fork agree in map, output and status.\n");
    else if (json_is_object(snapshot))
        printf("  Snapshot and fork DIFFER in map, output or status; if fork is steady, use "
               "--reset fork.\n");
    if (document_is_true(snapshot, "keeps_process"))
        print_lines(target, "snapshot_differences");
}

static double speed_of(const json_t *target, const char *trial)
{
    return number_at(json_object_get(target, trial), "execs_per_sec");
}

static void print_start(const json_t *target, double speed)
{
    const char *obstacle = string_at(target, "start_obstacle");
    double before = speed_of(target, "with_start_entry");
    if (before == 0)
        return;
    if (strcmp(string_at(target, "start"), "input") != 0)
        printf("  --start auto finds no use of the input, so runs start at the entry point.\n");
    else if (*obstacle)
        printf("  --start auto starts runs at the program's %s, which they could not share: %.1f "
               "times the speed of --start entry.\n",
               obstacle, speed / before);
    else
        printf("  --start auto starts runs where the input is first used: %.1f times the speed of "
               "--start entry.\n",
               speed / before);
}

static void print_bounds(const json_t *target)
{
    bool keeps_process = document_is_true(json_object_get(target, "snapshot"), "keeps_process");
    double speed = speed_of(target, keeps_process ? "snapshot" : "fork");
    double shorter = speed_of(target, "with_exit_auto"),
           later = speed_of(target, "with_suggested_entry");
    if (speed == 0)
        return;
    print_start(target, speed);
    if (shorter != 0 && string_at(target, "teardown"))
        printf("  --exit auto ends runs at %s, where teardown begins: %.0f exec/s, %.1f times the "
               "speed. Exit codes, and faults from there on, then go unseen.\n",
               string_at(target, "teardown"), shorter, shorter / speed);
    else if (shorter != 0)
        printf("  --exit auto ends runs where exit() begins the clean-up: %.0f exec/s, %.1f times "
               "the speed. Faults in the clean-up then go unseen.\n",
               shorter, shorter / speed);
    if (string_at(target, "suggested_entry"))
        printf("  --entry %s is the function that first uses the input: %.0f exec/s%s.\n",
               string_at(target, "suggested_entry"), later,
               later < speed * WORTHWHILE_GAIN ? ", which gains little" : "");
}

static void print_target(const json_t *target)
{
    const json_t *modules = json_object_get(target, "modules");
    printf("\nTarget %s, on %s\n", string_at(target, "program"),
           string_at(target, "seed") ?: "a dummy input (give a real one with -i)");
    printf("  %-13s %s\n", "source", string_at(target, "source"));
    if (string_at(target, "why_source"))
        printf("  %-13s %s\n", "", string_at(target, "why_source"));
    for (size_t i = 0; i < json_array_size(modules); i++)
        printf("  %-13s %s\n", i ? "" : "in scope", json_string_value(json_array_get(modules, i)));
    printf("  %-13s %.0f bytes\n", "map", number_at(target, "map_size"));
    print_trial("fork", json_object_get(target, "fork"));
    print_trial("snapshot", json_object_get(target, "snapshot"));
    const json_t *agrees = json_object_get(target, "untraced_agrees");
    if (json_is_boolean(agrees))
        printf("  Traced and native runs %s in output and status.\n",
               json_is_true(agrees) ? "agree" : "DIFFER");
    print_lines(target, "untraced_differences");
    print_snapshot_advice(target);
    print_bounds(target);
}

void doctor_print(const json_t *report)
{
    print_verdicts("Sources", json_object_get(report, "sources"));
    if (string_at(report, "auto"))
        printf("  --source auto uses %s.\n\n", string_at(report, "auto"));
    else
        printf(
            "  No source gives coverage here. `--source none` and `hwcov decode` still work.\n\n");
    print_verdicts("Machine", json_object_get(report, "checks"));
    if (json_object_get(report, "selftest"))
        print_selftest(json_object_get(report, "selftest"));
    const json_t *target = json_object_get(report, "target");
    if (target && !json_object_get(target, "error"))
        print_target(target);
}
