/* Answers the agents' requests. Every number in a message may be the target's scribble. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/namespaces.h"
#include "forkserver/process/notices.h"
#include "forkserver/process/state.h"
#include "probes/plant.h"

/* Requests for translations come in bursts. */
#define SPIN_TIME (MILLISECOND / 10)

#define NOT_COVERED                                                                             \
    "Generated code is not covered, so inputs that differ only there look alike; if that code " \
    "matters, turn off the program's JIT, or unpack the program first"

/* Results of a handler, beside errors. */
enum {
    ANSWER_NOW,
    ANSWER_LATER
};

struct request {
    struct session *session;
    struct program *program;
    struct mailbox *mailbox;
    struct message message, answer;
};

int session_assign_lane(struct session *session, uint32_t lane, pid_t tid, struct program *program,
                        uint32_t space)
{
    struct lane_owner *owner = &session->channel.lanes.items[lane];
    int result = owner->space ? feedback_drain(session->feedback, lane, true) : 0;
    owner->tid = tid;
    owner->program = program->id;
    owner->space = program->spaces.items[space];
    owner->counters = program->translator ? translator_counters(program->translator) : NULL;
    return result;
}

static int on_serve(struct request *request)
{
    struct standing *standing = &request->session->standing;
    const uint64_t *values = request->message.values;
    standing->server_waits = true;
    standing->worker_waits = false;
    standing->worker = 0;
    standing->fork_error = (int)values[2];
    if (!standing->run_ended)
        standing->status = (int)values[1];
    standing->run_ended = true;
    return ANSWER_LATER;
}

static int on_ready(struct request *request)
{
    struct standing *standing = &request->session->standing;
    standing->worker_waits = true;
    if (request->message.values[0]) {
        standing->run_ended = true;
        standing->status = (int)(request->message.values[1] & 0xff00);
    } else if (!standing->worker && request->message.pid > 1) {
        standing->worker = request->message.pid;
        standing->worker_runs = 0;
    }
    return ANSWER_LATER;
}

static int resolve(struct request *request, uint64_t address, struct resolution *found)
{
    struct session *session = request->session;
    struct process_view process = {request->message.tid, request->message.space};
    size_t known = space_count(request->program->spaces.items[process.space]);
    int result = mappings_init(&process.mappings, process.pid)
                     ?: program_resolve(request->program, &process, address, found);
    mappings_finish(&process.mappings);
    request->answer.space = process.space;
    /* Hardware cannot tell whether it runs. */
    if (result == 0 && found->is_generated && session->context.is_traced)
        log_warning_once("the program has made memory executable at %#lx. " NOT_COVERED, address);
    const struct space *space = request->program->spaces.items[process.space];
    bool is_file = result == 0 && found->access == CODE_EXECUTABLE &&
                   request->program->regions.items[found->range.region]->module;
    if ((is_file || space_count(space) != known) && session->in_run)
        result = result ?: feedback_code_changed(session->feedback, request->message.pid, space);
    return result;
}

static int on_resolve(struct request *request)
{
    struct resolution found = {0};
    int result = resolve(request, request->message.values[0], &found);
    const uint64_t values[] = {found.access, found.range.addresses.start, found.range.addresses.end,
                               found.range.region};
    memcpy(request->answer.values, values, sizeof values);
    return result;
}

static void note_generated_code(const struct request *request, const struct region *region,
                                uint64_t pc)
{
    /* The kernel's code has either bytes or an address in the upper half. */
    if (region->module || region->bytes || (int64_t)pc < 0 ||
        request->session->options->logs_comparisons)
        return;
    vec_each (own, &request->program->agent_memory)
        if (range_holds(*own, pc))
            return;
    log_warning_once("the program ran code at %#lx that is in no ELF file. " NOT_COVERED, pc);
}

static int on_translate(struct request *request)
{
    const uint64_t *values = request->message.values;
    const struct program *program = request->program;
    if (!program->translator || values[0] >= program->regions.count || values[2] <= values[1] ||
        values[3] / 2 >= ENTRANCE_KINDS)
        return ANSWER_NOW;
    struct translation_request wanted = {program->regions.items[values[0]],
                                         values[1],
                                         values[3] / 2,
                                         values[3] % 2,
                                         values[2],
                                         request->message.tid};
    if (wanted.region->bytes && !range_holds(wanted.region->addresses, wanted.pc))
        return ANSWER_NOW;
    note_generated_code(request, wanted.region, wanted.pc);
    struct block *block = NULL;
    int result = translator_translate(program->translator, &wanted, &block);
    request->answer.values[0] = block != NULL;
    if (request->session->service.may_spin)
        request->session->service.spin_until = clock_now() + SPIN_TIME;
    return result;
}

static int on_attach(struct request *request)
{
    struct session *session = request->session;
    size_t count = session->channel.lanes.count;
    int lane = 0;
    /* From where the last search ended, or a thousand live threads would be asked each time. */
    for (size_t tried = 0; !lane && tried < MIN(count, 16); tried++) {
        size_t index = ++session->lane_cursor % count;
        pid_t tid = session->channel.lanes.items[index].tid;
        if (index && (!tid || (kill(tid, 0) < 0 && errno == ESRCH)))
            lane = (int)index;
    }
    lane = lane ?: channel_add_lane(&session->channel);
    if (lane < 0)
        return lane;
    session->standing.has_other_tasks = true;
    request->answer.lane = lane;
    return session_assign_lane(session, lane, request->message.tid, request->program,
                               request->message.space);
}

static int on_drain(struct request *request)
{
    const struct message *message = &request->message;
    return message->values[0] ? session_assign_lane(request->session, message->lane, message->tid,
                                                    request->program, message->space)
                              : feedback_drain(request->session->feedback, message->lane, false);
}

static int on_crash(struct request *request)
{
    const struct session *session = request->session;
    const struct message *message = &request->message;
    struct crash_record record;
    if (!session->options->on_crash || !session->in_run ||
        process_read(message->tid, message->values[0], &record, sizeof record) != sizeof record)
        return ANSWER_NOW;
    struct runner_crash crash = {message->pid,  message->tid,    record.signal,
                                 record.code,   record.address,  record.fault_info,
                                 record.cpu.pc, record.cpu.flags};
    crash.space = request->program->spaces.items[message->space];
    cpu_to_dwarf(&record.cpu, crash.registers);
    session->options->on_crash(session->options->context, &crash);
    return ANSWER_NOW;
}

static int on_entry(struct request *request)
{
    struct session *session = request->session;
    const struct message *message = &request->message;
    if (session->standing.at_entry)
        return ANSWER_NOW;
    if (message->tid != session->keeper.news->root)
        return fail(ERROR_TARGET,
                    "%s is first reached in a thread or child process; choose a location that the "
                    "program's first thread reaches",
                    launch_entry(session));
    session->standing.at_entry = true;
    session->standing.entry_space = message->space;
    if (process_thread_count(message->pid) > 1)
        log_warning("the program has threads at its entry point already. %s",
                    !session_forks(session)
                        ? "Those that library constructors started run untraced"
                        : "Runs are forked without them; if they hang, choose an earlier --entry");
    if (!session_forks(session))
        return ANSWER_NOW;
    struct range block = {message->values[1], message->values[1] + message->values[2]};
    struct program *program = request->program;
    int result = plant_again(&program->probes, message->pid);
    result = result ?: vec_push(&program->agent_memory, block);
    result = result ?: heap_claim_arena(program, message->pid);
    return result
               ?: pages_describe(&session->pages, message->pid, program->agent_memory.items,
                                 program->agent_memory.count, message->values[0]);
}

static int on_scan(struct request *request)
{
    struct session *session = request->session;
    const uint64_t *values = request->message.values;
    request->answer.values[0] =
        session->standing.worker && pages_scan(&session->pages, session->standing.worker, values[0],
                                               (struct range){values[1], values[2]}) == 0;
    return ANSWER_NOW;
}

/* Resolving plants all the breakpoints of a mapping. */
static int on_plant(struct request *request)
{
    struct program *program = request->program;
    uint64_t address = request->message.values[0];
    const struct placement *placement =
        space_find(program->spaces.items[request->message.space], address);
    if (!placement || !placement->module)
        return fail(ERROR_TARGET, "--persistent: the location is not the start of a function, as "
                                  "no return address is on the stack; give --persistent-end too");
    struct resolution found;
    return probe_set_add(&program->probes, placement->module, address - placement->base,
                         (struct probe_site){PROBE_LOOP_END})
               ?: resolve(request, address, &found);
}

static int on_unplant(struct request *request)
{
    uint64_t address = request->message.values[0];
    const struct placement *placement =
        space_find(request->program->spaces.items[request->message.space], address);
    if (!placement)
        return ANSWER_NOW;
    struct region region = {.module = placement->module, .base = placement->base};
    return plant_lift(&request->program->probes, &region, address, request->message.pid,
                      request->message.values[1]);
}

static int on_fail(struct request *request)
{
    const uint64_t *values = request->message.values;
    return notices_fail(values[0], values[1]);
}

static int on_notice(struct request *request)
{
    notices_warn(request->message.values[0]);
    return ANSWER_NOW;
}

static int on_locate(struct request *request)
{
    const struct message *message = &request->message;
    struct task_ids inner = {(pid_t)message->values[0], (pid_t)message->values[1]};
    struct task_ids outer = {message->pid, message->tid};
    namespaces_locate(inner, message->values[2], message->values[3], &outer);
    request->answer.values[0] = outer.pid;
    request->answer.values[1] = outer.tid;
    return ANSWER_NOW;
}

static int on_exec(struct request *request)
{
    follow_exec(request->session, request->mailbox, &request->message);
    return ANSWER_LATER;
}

static int on_listen(struct request *request)
{
    struct session *session = request->session;
    if (session->listener)
        return ANSWER_NOW;
    return listener_create(request->message.pid, (int)request->message.values[0],
                           &session->listener);
}

static int (*const handlers[])(struct request *request) = {
    [REQUEST_SERVE] = on_serve,         [REQUEST_READY] = on_ready,
    [REQUEST_ENTRY] = on_entry,         [REQUEST_RESOLVE] = on_resolve,
    [REQUEST_TRANSLATE] = on_translate, [REQUEST_ATTACH] = on_attach,
    [REQUEST_DRAIN] = on_drain,         [REQUEST_EXEC] = on_exec,
    [REQUEST_CRASH] = on_crash,         [REQUEST_SCAN] = on_scan,
    [REQUEST_PLANT] = on_plant,         [REQUEST_UNPLANT] = on_unplant,
    [REQUEST_LISTEN] = on_listen,       [REQUEST_FAIL] = on_fail,
    [REQUEST_LOCATE] = on_locate,       [REQUEST_NOTICE] = on_notice,
};

static bool is_sound(struct request *request)
{
    const struct message *message = &request->message;
    const struct mailbox *mailboxes = request->session->channel.block->mailboxes;
    vec_each (program, &request->session->programs)
        if ((*program)->id == message->program)
            request->program = *program;
    return request->program && message->kind < COUNT_OF(handlers) && handlers[message->kind] &&
           message->space < request->program->spaces.count &&
           message->lane < request->session->channel.lanes.count && message->pid > 0 &&
           (message->kind == REQUEST_SERVE) == (request->mailbox == &mailboxes[MAILBOX_SERVER]) &&
           (message->kind == REQUEST_READY) == (request->mailbox == &mailboxes[MAILBOX_WORKER]);
}

void requests_serve(struct session *session, struct mailbox *mailbox)
{
    struct request request = {session, .mailbox = mailbox};
    request.message = *(volatile struct message *)&mailbox->message;
    request.answer.space = request.message.space;
    mailbox->state = MAILBOX_CLAIMED;
    int result = ANSWER_NOW;
    if (is_sound(&request)) {
        if (request.program != session_root(session))
            request.program->last_heard = clock_now();
        result = handlers[request.message.kind](&request);
    }
    /* One that was killed while it asked has only made its own request fail. */
    if (result < 0 &&
        (request.message.kind == REQUEST_FAIL || process_is_running(request.message.tid)))
        service_fail(session, result);
    else if (result != ANSWER_LATER)
        channel_answer(mailbox, &request.answer);
}
