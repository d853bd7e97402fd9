/* Which calls the layer has to see. Until a run changes a file, that is only those that would.
 *
 * What a program can tell: inotify on a real folder does not report the run's changes; new files
 * have the device number of the store; rename and link work across file systems; a change to the
 * mode, owner or times of a device succeeds and has no effect; and a path may have 4,095 bytes
 * with the store's before it. Of the files that library constructors keep open or mapped, 64
 * become private. */
#include <linux/landlock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/files/layer.h"

/* The process may have lost its way to the store. A vfork child shares this, so it is no answer. */
static bool may_be_confined;

static bool reaches_store(void)
{
    struct place root;
    place_init(&root);
    return sys(newfstatat, AT_FDCWD, root.upper, &root.status, 0) == 0 &&
           sys(faccessat, AT_FDCWD, OWN_DESCRIPTORS, F_OK) == 0;
}

static void remap(const struct early_file *early, const char *path)
{
    long fd = sys(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    sys(mmap, early->addresses.start, early->addresses.end - early->addresses.start,
        early->protection, MAP_SHARED | MAP_FIXED, fd, early->offset);
    sys(close, fd);
    shared_files()->hides_write = true;
}

static void adopt(struct thread *thread, const struct early_file *early)
{
    struct place place;
    char link[64], *end = text_append(link, "/proc/self/map_files/");
    end = text_append(text_append_number(end, early->addresses.start, 16), "-");
    text_append_number(end, early->addresses.end, 16);
    long result =
        early->fd < 0 ? resolve_link(&place, link) : resolve_descriptor(&place, early->fd);
    if (result < 0 || place.is_diverted || place.layer == LAYER_KERNEL || place_look(&place) < 0 ||
        !S_ISREG(place.status.st_mode) || copy_up(thread, &place, COPY_ALL) < 0)
        return;
    if (early->fd < 0)
        remap(early, place.upper);
    else
        descriptor_reopen(thread, early->fd, place.upper);
}

void files_init(struct thread *thread)
{
    const struct agent_boot *boot = agent.boot;
    may_be_confined = boot->has_private_files && !reaches_store();
    for (uint32_t i = 0; !may_be_confined && i < boot->early_file_count; i++)
        adopt(thread, &boot->early_files[i]);
}

/* With real files, --input-path is all that there is to the layer. */
static long perform_on_real_files(struct file_call *request)
{
    struct place place;
    for (unsigned i = 0, index = 0; agent.boot->input_path[0] && i < SYSCALL_ARGUMENTS; i++) {
        if (request->call.row->roles[i] != ARG_PATH)
            continue;
        if (resolve_path(&place, path_of(request, index, 0)) == 0 && place.is_input)
            path_replace(request, index, agent.boot->input_file);
        index++;
    }
    return pass_on(request);
}

static long note_confinement(struct file_call *request)
{
    may_be_confined = true;
    return pass_on(request);
}

/* A rule is refused if it has a right that the set does not govern, so each is added alone. */
static long allow_store(struct file_call *request)
{
    const unsigned right_count = 32;
    long fd = sys(openat, AT_FDCWD, agent.boot->file_store, O_PATH | O_CLOEXEC);
    for (unsigned i = 0; i < right_count; i++) {
        struct landlock_path_beneath_attr rule = {1ULL << i, (int)fd};
        sys(landlock_add_rule, request->call.arguments[0], LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
    sys(close, fd);
    return pass_on(request);
}

static long note_mapping(struct file_call *request)
{
    uint64_t flags = request->call.arguments[3];
    if ((flags & MAP_SHARED) && !(flags & MAP_ANONYMOUS) &&
        (sys(fcntl, request->call.arguments[4], F_GETFL) & O_ACCMODE) == O_RDWR)
        shared_files()->hides_write = true;
    return pass_on(request);
}

static long note_bypass(struct file_call *request)
{
    layer_notice(request->thread, NOTICE_FILES_BYPASSED);
    return pass_on(request);
}

static const struct {
    long (*perform)(struct file_call *request);
    bool only_looks;
} effects[] = {
    [EFFECT_LOOK] = {paths_look, true},
    [EFFECT_LIST] = {listing_read, true},
    [EFFECT_SEEK] = {listing_seek, true},
    [EFFECT_TELL_FOLDER] = {status_name, true},
    [EFFECT_TELL_ADDRESS] = {sockets_name, true},
    [EFFECT_SEND] = {sockets_address, true},
    [EFFECT_MAP] = {note_mapping, true},
    [EFFECT_OPEN] = {paths_open},
    [EFFECT_BIND] = {sockets_address},
    [EFFECT_CREATE] = {entries_create},
    [EFFECT_REMOVE] = {entries_remove},
    [EFFECT_RENAME] = {entries_rename},
    [EFFECT_LINK] = {entries_link},
    [EFFECT_TRUNCATE] = {paths_change},
    [EFFECT_TOUCH] = {paths_change},
    [EFFECT_CHANGE] = {paths_change},
    [EFFECT_CONTROL] = {paths_control},
    [EFFECT_LOCK] = {paths_lock},
    [EFFECT_CONFINE] = {note_confinement},
    [EFFECT_RESTRICT] = {allow_store},
    [EFFECT_BYPASS] = {note_bypass},
};

static long perform_on_layers(struct file_call *request)
{
    const struct agent_boot *boot = agent.boot;
    const struct syscall *call = &request->call;
    enum file_effect effect = call->row->effect;
    if (!boot->has_private_files)
        return perform_on_real_files(request);
    /* The heap checker's log is meant for the user. */
    if ((effects[effect].only_looks && !shared_files()->counts.is_used && !boot->input_path[0]) ||
        call->arguments[5] == OWN_CALL_ARGUMENT || descriptors_are_hidden(request->thread, call))
        return pass_on(request);
    if (may_be_confined && !reaches_store()) {
        layer_notice(request->thread, NOTICE_FILES_REAL);
        return perform_on_real_files(request);
    }
    return effects[effect].perform(request);
}

long files_perform(struct thread *thread, const struct syscall *call, syscall_handler next)
{
    if (call->row->effect == EFFECT_NONE)
        return next(thread, call);
    struct file_call request = {thread, *call, next};
    if (agent.boot->sysroot.folder[0] && call->arguments[5] != OWN_CALL_ARGUMENT)
        return sysroot_perform(&request, perform_on_layers);
    return perform_on_layers(&request);
}
