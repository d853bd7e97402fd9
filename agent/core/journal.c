/* Each part of the agent journals what a run changes in it. Any of them may find a change that it
 * cannot take back. The call is then carried out as usual, and the worker ends with that run. */
#include "agent/core/core.h"

static bool is_recording;

void journal_begin(void)
{
    is_recording = true;
}

bool journal_is_recording(void)
{
    return is_recording;
}

void journal_spoil(enum retire_reason reason, long detail)
{
    if (!is_recording)
        return;
    is_recording = false;
    agent.channel->retire_reason = reason;
    agent.channel->retire_detail = (uint32_t)detail;
}
