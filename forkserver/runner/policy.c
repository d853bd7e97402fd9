#include "forkserver/runner/policy.h"

#include "base/error.h"

enum {
    DISAGREEMENT_LIMIT = 2,
    /* A run that cannot be undone costs only what a fork would, so it takes most runs to lose. */
    FAILED_WEIGHT = 1,
    UNDONE_WEIGHT = 4,
    FAILED_LIMIT = 32,
};

static void give_up_snapshots(struct policy *policy, const char *why)
{
    policy->way = RESET_BY_FORK;
    snprintf(policy->why_fork, sizeof policy->why_fork, "%s", why);
    log_warning("forking for each run, as snapshots do not suit this program: %s", why);
}

void policy_restore_memory(struct policy *policy)
{
    policy->way = RESET_BY_SNAPSHOT;
    if (policy->obstacle)
        give_up_snapshots(policy, policy->obstacle);
}

int policy_init(struct policy *policy, enum reset_kind wanted, const struct loop_options *loop,
                const char *obstacle)
{
    *policy = (struct policy){wanted, RESET_BY_FORK, obstacle};
    if (wanted == RESET_SNAPSHOT && obstacle)
        return fail(ERROR_UNSUPPORTED,
                    "--reset snapshot cannot work with this program: %s; use --reset fork",
                    obstacle);
    if (wanted != RESET_FORK && loop->enabled && !loop->restores_memory)
        policy->way = RESET_BY_LOOP;
    else if (wanted != RESET_FORK)
        policy_restore_memory(policy);
    return 0;
}

void policy_note_disagreement(struct policy *policy)
{
    if (++policy->disagreements == DISAGREEMENT_LIMIT)
        give_up_snapshots(
            policy,
            "runs from a snapshot take other paths than forked ones. `hwcov doctor` shows where");
}

void policy_note_run(struct policy *policy, const struct attempt *attempt)
{
    if (attempt->retired == RETIRE_LEFT_LOOP)
        log_warning_once("a run left the --persistent function by exit, which costs a fork; "
                         "--reset snapshot avoids that");
    if (policy->way != RESET_BY_SNAPSHOT)
        return;
    if (attempt->result.process_survives)
        policy->failed_resets -= MIN(policy->failed_resets, UNDONE_WEIGHT);
    if (attempt->why_retired)
        policy->why_retired = attempt->why_retired;
    if (attempt->retired == RETIRE_NONE || attempt->retired >= RETIRE_ROUTINE ||
        (policy->failed_resets += FAILED_WEIGHT) < FAILED_LIMIT)
        return;
    const char *why = policy->why_retired ? policy->why_retired : "most runs cannot be undone";
    if (policy->wanted == RESET_AUTO)
        give_up_snapshots(policy, why);
    else
        log_warning_once("most runs need a fresh fork in spite of --reset snapshot: %s", why);
}
