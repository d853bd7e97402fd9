/* Answers the agents' requests, with the session's lock held.
 *
 * - The target can write to every mailbox at any time. So a message is copied once, and its numbers
 *   are checked before they index anything. One that is unsound gets an empty answer.
 * - A forkserver or worker that is ready is answered only when it has work; that is how it waits.
 * - A request that fails makes service_until() fail, unless its sender has died meanwhile. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/layouts.h"
#include "forkserver/process/namespaces.h"
#include "forkserver/process/notices.h"
#include "forkserver/process/state.h"
#include "forkserver/process/timeline.h"
#include "probes/plant.h"
#include "probes/redirects.h"

/* Requests for translations come in bursts. */
#define SPIN_TIME (MILLISECOND / 10)

#define NOT_COVERED                                                                             \
    "Generated code is not covered, so inputs that differ only there look alike; if that code " \
    "matters, turn off the program's JIT, or unpack the program first"

enum {
    COMPARED_CODE = 64 /* bytes at the start of a translation */
};

/* Results of a handler, beside errors. */
enum {
    ANSWER_NOW,
    ANSWER_LATER
};

/* A request, and the answer that is being made. */
struct exchange {
    struct session *session;
    struct program *program;
    struct mailbox *mailbox;
    struct message message, reply;
};

int session_assign_lane(struct session *session, uint32_t lane, pid_t tid, struct program *program,
                        uint32_t space)
{
    struct lane_owner *owner = &session->channel.lanes.items[lane];
    int result = owner->space ? feedback_drain(session->feedback, lane, true) : 0;
    owner->tid = tid;
    owner->program = program->id;
    owner->space = program->spaces.items[space];
    owner->counters = &program->cache.counters;
    return result;
}

static int on_serve(struct exchange *exchange)
{
    struct process_state *state = &exchange->session->state;
    const union request *request = &exchange->message.request;
    state->server = state->server ?: exchange->message.tid;
    state->server_waits = true;
    state->worker_waits = false;
    state->worker = 0;
    state->fork_error = request->serve.fork_error;
    if (!state->run_ended)
        state->status = request->serve.status;
    state->run_ended = true;
    return ANSWER_LATER;
}

static int on_ready(struct exchange *exchange)
{
    struct process_state *state = &exchange->session->state;
    state->worker_waits = true;
    if (exchange->message.request.ready.has_ended_run) {
        state->run_ended = true;
        state->status = exchange->message.request.ready.status & 0xff00;
    } else if (!state->worker && exchange->message.pid > 1) {
        state->worker = exchange->message.pid;
        state->worker_runs = 0;
    }
    return ANSWER_LATER;
}

static int resolve(struct exchange *exchange, uint64_t address, struct resolution *found)
{
    struct session *session = exchange->session;
    struct process_view process = {exchange->message.tid, exchange->message.space};
    size_t known = space_count(exchange->program->spaces.items[process.space]);
    int result = mappings_init(&process.mappings, process.pid)
                     ?: program_resolve(exchange->program, &process, address, found);
    mappings_finish(&process.mappings);
    exchange->reply.space = process.space;
    /* Hardware cannot tell whether it runs. */
    if (result == 0 && found->is_generated && session->context.is_traced) {
        session->state.ran_generated = true;
        log_warning_once("the program has made memory executable at %#lx. " NOT_COVERED, address);
    }
    const struct space *space = exchange->program->spaces.items[process.space];
    bool is_file = result == 0 && found->access == CODE_EXECUTABLE &&
                   exchange->program->regions.items[found->range.region]->module;
    if ((is_file || space_count(space) != known) && session->in_run)
        result = result ?: feedback_code_changed(session->feedback, exchange->message.pid, space);
    return result;
}

/* Hardware's filters and the probes of native code have to be set for each new mapping. */
static bool is_repeatable(const struct exchange *exchange, const struct resolution *found)
{
    const struct program *program = exchange->program;
    if (found->access != CODE_EXECUTABLE || exchange->session->context.is_traced)
        return false;
    const struct module *module = program->regions.items[found->range.region]->module;
    vec_each (place, &program->probes.places)
        if (!program->translator && place->module == module)
            return false;
    return module && !redirects_lie_in(&program->probes, module);
}

static int on_resolve(struct exchange *exchange)
{
    struct resolution found = {0};
    int result = resolve(exchange, exchange->message.request.resolve.address, &found);
    exchange->reply.answer =
        (union answer){.resolve = {found.range.addresses, found.access, found.range.region,
                                   is_repeatable(exchange, &found)}};
    return result;
}

static void note_generated_code(const struct exchange *exchange, const struct region *region,
                                uint64_t pc)
{
    /* The kernel's code has either bytes or an address in the upper half. */
    if (region->module || region->bytes || (int64_t)pc < 0 ||
        exchange->session->options->logs_comparisons)
        return;
    vec_each (own, &exchange->program->agent_memory)
        if (range_holds(*own, pc))
            return;
    exchange->session->state.ran_generated = true;
    log_warning_once("the program ran code at %#lx that is in no ELF file. " NOT_COVERED, pc);
}

/* Its edges count, but reports know only the file's instructions. */
static void note_changed_code(const struct exchange *exchange, const struct region *region,
                              uint64_t pc)
{
    if (!region->module || region->bytes || !exchange->session->options->exact)
        return;
    uint8_t found[COMPARED_CODE];
    size_t size = 0;
    const uint8_t *in_file = module_code_at(region->module, pc - region->base, &size);
    size = in_file ? process_read(exchange->message.tid, pc, found, MIN(size, sizeof found)) : 0;
    if (!size || memcmp(found, in_file, size) == 0)
        return;
    exchange->session->state.ran_generated = true;
    log_warning_once("the program ran code that it has changed in %s, at offset %#lx. Its edges "
                     "count, but reports show the file's code there, and so are wrong for it",
                     region->module->name, pc - region->base);
}

static int on_translate(struct exchange *exchange)
{
    const union request *request = &exchange->message.request;
    const struct program *program = exchange->program;
    if (!program->translator || request->translate.region >= program->regions.count ||
        request->translate.range_end <= request->translate.pc ||
        request->translate.entrance >= ENTRANCE_KINDS)
        return ANSWER_NOW;
    struct translation_request wanted = {program->regions.items[request->translate.region],
                                         request->translate.pc,
                                         request->translate.entrance,
                                         request->translate.is_stale,
                                         request->translate.range_end,
                                         exchange->message.tid};
    if (wanted.region->bytes && !range_holds(wanted.region->addresses, wanted.pc))
        return ANSWER_NOW;
    note_generated_code(exchange, wanted.region, wanted.pc);
    note_changed_code(exchange, wanted.region, wanted.pc);
    struct block *block = NULL;
    int result = translator_translate(program->translator, &wanted, &block);
    exchange->reply.answer.translate.is_done = block != NULL;
    if (exchange->session->service.may_spin)
        exchange->session->service.spin_until = clock_now() + SPIN_TIME;
    return result;
}

static bool is_free(const struct session *session, size_t lane, pid_t last_owner)
{
    pid_t tid = session->channel.lanes.items[lane].tid;
    return lane != session->state.entry_lane &&
           (!tid || tid == last_owner || (kill(tid, 0) < 0 && errno == ESRCH));
}

static int choose_lane(struct session *session, const struct message *message)
{
    size_t count = session->channel.lanes.count;
    pid_t last_owner = message->request.attach.last_owner;
    if (last_owner && is_free(session, message->lane, last_owner))
        return (int)message->lane;
    /* From where the last search ended, or a thousand live threads would be asked each time. */
    for (size_t tried = 0; tried < MIN(count, 16); tried++)
        if (is_free(session, ++session->lane_cursor % count, 0))
            return (int)(session->lane_cursor % count);
    return channel_add_lane(&session->channel);
}

static int on_attach(struct exchange *exchange)
{
    struct session *session = exchange->session;
    int lane = choose_lane(session, &exchange->message);
    if (lane < 0)
        return lane;
    session->state.has_children |= exchange->message.pid != session->state.worker;
    exchange->reply.lane = lane;
    return session_assign_lane(session, lane, exchange->message.tid, exchange->program,
                               exchange->message.space);
}

static int on_drain(struct exchange *exchange)
{
    const struct message *message = &exchange->message;
    return message->request.drain.ends_stream
               ? session_assign_lane(exchange->session, message->lane, message->tid,
                                     exchange->program, message->space)
               : feedback_drain(exchange->session->feedback, message->lane, false);
}

static bool read_thread(const struct exchange *exchange, uint64_t address,
                        struct runner_crash *thread)
{
    const struct message *message = &exchange->message;
    struct crash_record record;
    if (!exchange->session->in_run ||
        process_read(message->tid, address, &record, sizeof record) != sizeof record)
        return false;
    *thread = (struct runner_crash){message->pid,   message->tid,      record.signal, record.code,
                                    record.address, record.fault_info, record.pc,     record.flags};
    thread->shown_pid = record.shown_pid;
    thread->isa = exchange->program->isa;
    thread->is_finding = record.is_finding;
    thread->space = exchange->program->spaces.items[message->space];
    memcpy(thread->registers, record.registers, sizeof thread->registers);
    return true;
}

static int on_retire(struct exchange *exchange)
{
    struct session *session = exchange->session;
    const union request *request = &exchange->message.request;
    const struct channel_block *block = session->channel.block;
    struct runner_crash thread;
    if (!read_thread(exchange, request->retire.record, &thread))
        return ANSWER_NOW;
    struct retirement kind = {block->retire_reason, block->retire_detail, request->retire.call,
                              thread.pc};
    session->state.why_retired = retirements_explain(&session->retirements, kind, &thread);
    return ANSWER_NOW;
}

static int on_crash(struct exchange *exchange)
{
    const struct session *session = exchange->session;
    struct runner_crash crash;
    if (!session->options->on_crash ||
        !read_thread(exchange, exchange->message.request.crash.record, &crash))
        return ANSWER_NOW;
    if (exchange->program->heap_address)
        crash.heap_finding =
            exchange->program->heap_address + offsetof(struct heap_control, finding);
    const struct runner_options *options = session->options;
    if (options->debugger && options->debugger->wants(options->context, &crash))
        exchange->reply.request.crash.debugger = getpid();
    else if (!crash.is_finding)
        options->on_crash(options->context, &crash);
    return ANSWER_NOW;
}

static int on_release(struct exchange *exchange)
{
    struct session *session = exchange->session;
    const struct message *message = &exchange->message;
    struct released_thread thread = {message->tid};
    struct runner_crash crash;
    if (!session->options->debugger ||
        process_read(thread.tid, message->request.release.cpu, &thread.cpu, sizeof thread.cpu) !=
            sizeof thread.cpu)
        return ANSWER_NOW;
    int result = vec_push(&session->released, thread);
    if (result < 0 || !read_thread(exchange, message->request.release.record, &crash))
        return result ?: ANSWER_NOW;
    result = release_process(crash.pid, crash.isa, &session->released);
    session->released.count = 0;
    if (result < 0)
        return result;
    session->options->debugger->take(session->options->context, &crash);
    kill(crash.pid, SIGKILL);
    return ANSWER_NOW;
}

static int on_visit(struct exchange *exchange)
{
    const struct session *session = exchange->session;
    const struct message *message = &exchange->message;
    const struct lane *lane = session->channel.lanes.items[message->lane].memory;
    struct runner_visit visit = {message->request.visit.id};
    if (!session->options->on_visit || !lane ||
        !read_thread(exchange, message->request.visit.record, &visit.thread))
        return ANSWER_NOW;
    visit.counters = lane->data;
    visit.has_read_input = session->channel.block->input_state.was_read;
    session->channel.block->input_state.was_read = false;
    session->options->on_visit(session->options->context, &visit);
    return ANSWER_NOW;
}

static int on_entry(struct exchange *exchange)
{
    struct session *session = exchange->session;
    const struct message *message = &exchange->message;
    if (session->state.at_entry)
        return ANSWER_NOW;
    if (session->target->socket && session->start == START_AT_INPUT)
        session->keeper.news->daemon = message->pid;
    else if (message->pid != session->keeper.news->root)
        return fail(ERROR_TARGET,
                    "%s is first reached in a child process; choose a location that the program "
                    "itself reaches",
                    launch_entry(session));
    /* A worker's first thread is the one that got here, but this process keeps its own. */
    if (!session_forks(session) && session->context.is_traced && message->tid != message->pid)
        return fail(ERROR_UNSUPPORTED,
                    "%s is reached in another thread than the first, where a trace unit cannot "
                    "begin a single run; leave --entry out, or use --source soft",
                    launch_entry(session));
    session->stats->start_obstacle[0] = '\0';
    if (message->request.entry.obstacle >= 0)
        name_system_call(message->request.entry.obstacle, session->stats->start_obstacle);
    session->state.at_entry = true;
    session->state.entry_space = message->space;
    session->state.entry_lane = message->lane;
    if (!session_forks(session))
        return ANSWER_NOW;
    struct program *program = exchange->program;
    int result = plant_again(&program->probes, message->tid);
    result = result ?: heap_claim_arena(program, message->tid);
    result = result ?: file_store_keep(&session->files, message->tid);
    return result
               ?: pages_describe(&session->pages, message->tid, program->agent_memory.items,
                                 program->agent_memory.count, message->request.entry.description);
}

static int on_input(struct exchange *exchange)
{
    return exchange->session->in_run ? delivery_flush(exchange->session->delivery) : 0;
}

static int on_exchange(struct exchange *exchange)
{
    struct session *session = exchange->session;
    struct socket_input *socket = &session->delivery->socket;
    struct network *network = &session->channel.block->network;
    return exchange_take_log(&socket->exchange, network,
                             session->in_run ? &socket->messages : &(message_list){0});
}

static int on_own(struct exchange *exchange)
{
    const struct session *session = exchange->session;
    if (session->state.at_entry || !session_forks(session))
        return ANSWER_NOW;
    return vec_push(&exchange->program->agent_memory, exchange->message.request.own.addresses);
}

static int on_scan(struct exchange *exchange)
{
    struct session *session = exchange->session;
    const union request *request = &exchange->message.request;
    exchange->reply.answer.scan.is_done =
        session->state.worker && pages_scan(&session->pages, session->state.worker,
                                            request->scan.hot_pages, request->scan.heap) == 0;
    return ANSWER_NOW;
}

/* Resolving plants all the breakpoints of a mapping. */
static int on_plant(struct exchange *exchange)
{
    struct program *program = exchange->program;
    uint64_t address = exchange->message.request.plant.address;
    const struct placement *placement =
        space_find(program->spaces.items[exchange->message.space], address);
    if (!placement || !placement->module)
        return fail(ERROR_TARGET, "--persistent: the location is not the start of a function, as "
                                  "no return address is on the stack; give --persistent-end too");
    struct resolution found;
    return probe_set_add(&program->probes, placement->module, address - placement->base,
                         (struct probe_site){PROBE_LOOP_END})
               ?: resolve(exchange, address, &found);
}

static int on_unplant(struct exchange *exchange)
{
    uint64_t address = exchange->message.request.unplant.address;
    const struct placement *placement =
        space_find(exchange->program->spaces.items[exchange->message.space], address);
    if (!placement)
        return ANSWER_NOW;
    struct region region = {.module = placement->module, .base = placement->base};
    return plant_lift(&exchange->program->probes, &region, address, exchange->message.pid,
                      exchange->message.request.unplant.until_next_run);
}

/* A trial cannot undo what a forkserver's start-up has seen, and triage holds no trials. */
static bool allows_visible_patches(const struct session *session)
{
    return (session->patch_showing == PATCHES_ALL || session->patch_showing == PATCHES_AS_BEFORE) &&
           (!session_forks(session) || session->state.at_entry) && !session->options->on_crash;
}

/* What a run has learned is for later workers too. */
static struct patch_targets patch_targets(const struct exchange *exchange)
{
    struct session *session = exchange->session;
    bool has_server = session_forks(session) && session->state.at_entry &&
                      exchange->program == session_root(session);
    return (struct patch_targets){
        exchange->message.tid, has_server ? session->keeper.news->root : 0,
        allows_visible_patches(session) ? &session->visible_patches : NULL};
}

static int on_patch(struct exchange *exchange)
{
    const union request *request = &exchange->message.request;
    struct program *program = exchange->program;
    if (program->translator || request->patch.region >= program->regions.count)
        return ANSWER_NOW;
    return patches_apply(program, program->regions.items[request->patch.region],
                         (struct call_site){.pc = request->patch.pc, .enter = request->patch.enter},
                         request->patch.step, patch_targets(exchange),
                         &exchange->reply.answer.patch.code);
}

static int on_unpatch(struct exchange *exchange)
{
    patches_withdraw(exchange->program, exchange->message.request.unpatch.addresses,
                     exchange->message.request.unpatch.reveals, patch_targets(exchange));
    return ANSWER_NOW;
}

static int on_fail(struct exchange *exchange)
{
    const union request *request = &exchange->message.request;
    return notices_fail(request->fail.kind, request->fail.detail);
}

static int on_notice(struct exchange *exchange)
{
    notices_warn(exchange->message.request.notice.kind);
    return ANSWER_NOW;
}

static int on_describe(struct exchange *exchange)
{
    const struct message *message = &exchange->message;
    return heap_describe(exchange->session, exchange->program->spaces.items[message->space],
                         message->tid, message->request.describe.frame);
}

static int on_layout(struct exchange *exchange)
{
    const struct message *message = &exchange->message;
    return layouts_add(exchange->session, exchange->program, message->space,
                       message->request.layout.key);
}

static int on_locate(struct exchange *exchange)
{
    const struct message *message = &exchange->message;
    struct task_ids inner = {message->request.locate.pid, message->request.locate.tid};
    struct task_ids outer = {message->pid, message->tid};
    namespaces_locate(inner, message->request.locate.address, message->request.locate.witness,
                      &outer);
    exchange->reply.answer = (union answer){.locate = {outer.pid, outer.tid}};
    return ANSWER_NOW;
}

static int on_exec(struct exchange *exchange)
{
    follow_exec(exchange->session, exchange->mailbox, &exchange->message);
    return ANSWER_LATER;
}

static int on_listen(struct exchange *exchange)
{
    struct session *session = exchange->session;
    if (session->listener)
        return ANSWER_NOW;
    return listener_create(exchange->message.pid, exchange->message.request.listen.fd,
                           &session->listener);
}

static int (*const handlers[])(struct exchange *exchange) = {
    [REQUEST_SERVE] = on_serve,         [REQUEST_READY] = on_ready,
    [REQUEST_ENTRY] = on_entry,         [REQUEST_RESOLVE] = on_resolve,
    [REQUEST_TRANSLATE] = on_translate, [REQUEST_ATTACH] = on_attach,
    [REQUEST_DRAIN] = on_drain,         [REQUEST_EXEC] = on_exec,
    [REQUEST_CRASH] = on_crash,         [REQUEST_DESCRIBE] = on_describe,
    [REQUEST_LAYOUT] = on_layout,       [REQUEST_SCAN] = on_scan,
    [REQUEST_INPUT] = on_input,         [REQUEST_EXCHANGE] = on_exchange,
    [REQUEST_PLANT] = on_plant,         [REQUEST_UNPLANT] = on_unplant,
    [REQUEST_LISTEN] = on_listen,       [REQUEST_FAIL] = on_fail,
    [REQUEST_LOCATE] = on_locate,       [REQUEST_NOTICE] = on_notice,
    [REQUEST_RETIRE] = on_retire,       [REQUEST_OWN] = on_own,
    [REQUEST_PATCH] = on_patch,         [REQUEST_UNPATCH] = on_unpatch,
    [REQUEST_VISIT] = on_visit,         [REQUEST_RELEASE] = on_release,
};

static bool is_sound(struct exchange *exchange)
{
    const struct message *message = &exchange->message;
    const struct mailbox *mailboxes = exchange->session->channel.block->mailboxes;
    vec_each (program, &exchange->session->programs)
        if ((*program)->id == message->program)
            exchange->program = *program;
    return exchange->program && message->kind < COUNT_OF(handlers) && handlers[message->kind] &&
           message->space < exchange->program->spaces.count &&
           message->lane < exchange->session->channel.lanes.count && message->pid > 0 &&
           (message->kind == REQUEST_SERVE) == (exchange->mailbox == &mailboxes[MAILBOX_SERVER]) &&
           (message->kind == REQUEST_READY) == (exchange->mailbox == &mailboxes[MAILBOX_WORKER]);
}

/* Only the first run waits for its code, and is to see the same time as the others. */
static int handle(struct exchange *exchange)
{
    uint32_t kind = exchange->message.kind;
    if (kind != REQUEST_RESOLVE && kind != REQUEST_TRANSLATE && kind != REQUEST_PATCH &&
        kind != REQUEST_LAYOUT)
        return handlers[kind](exchange);
    uint64_t start = clock_now();
    int result = handlers[kind](exchange);
    uint64_t waited = clock_now() - start;
    timeline_discount(&exchange->session->channel.block->timeline, waited);
    exchange->session->state.code_time += waited;
    return result;
}

void requests_serve(struct session *session, struct mailbox *mailbox)
{
    struct exchange exchange = {session, .mailbox = mailbox};
    exchange.message = *(volatile struct message *)&mailbox->message;
    exchange.reply.space = exchange.message.space;
    mailbox->state = MAILBOX_CLAIMED;
    int result = ANSWER_NOW;
    if (is_sound(&exchange)) {
        if (exchange.program != session_root(session))
            exchange.program->last_heard = clock_now();
        result = handle(&exchange);
    }
    /* One that was killed while it asked has only made its own request fail. */
    if (result < 0 &&
        (exchange.message.kind == REQUEST_FAIL || process_is_running(exchange.message.tid)))
        service_fail(session, result);
    else if (result != ANSWER_LATER)
        channel_answer(mailbox, &exchange.reply);
}
