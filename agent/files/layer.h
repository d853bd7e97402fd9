/* The inside of agent/files/. The agent follows each path itself, and gives the kernel one with no
 * symbolic link in it. So a call that changes a file never gets out of the upper layer. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/files/files.h"

#define OWN_DESCRIPTORS "/proc/thread-self/fd"

/* A call on its way to the kernel. */
struct file_call {
    struct thread *thread;
    struct syscall call; /* a copy, whose arguments may be replaced */
    syscall_handler next;
};

static inline long pass_on(const struct file_call *request)
{
    return request->next(request->thread, &request->call);
}

/* The first argument with this role, or NULL. */
static inline uint64_t *argument_of(struct file_call *request, enum argument_role role)
{
    return (uint64_t *)syscall_argument(&request->call, role);
}

static inline struct private_files *shared_files(void)
{
    return &agent.channel->files;
}

enum layer {
    LAYER_LOWER,
    LAYER_UPPER,
    LAYER_KERNEL, /* /proc, /sys and what has no name: always real */
};

enum path_ending {
    ENDS_IN_NAME,
    ENDS_IN_DOT,
    ENDS_IN_DOTS,
};

/* Where a path leads. */
struct place {
    char upper[PATH_CAPACITY]; /* the path in the upper layer */
    char *path;                /* the end of that: as the program knows it */
    size_t length;
    enum layer layer;
    enum path_ending ending;
    bool wants_folder; /* a slash follows */
    bool is_diverted;  /* the kernel would not get there by the program's own path */
    bool is_input;     /* --input-path: the instance's input file is its lower layer */
    bool is_made_up;   /* a missing folder on the way there: it has only its stand-in */
    bool exists;
    struct stat status;
};

/* ---- place.c ---- */

size_t text_length(const char *text);
/* Both give the new end, where they put a NUL. */
char *text_append(char *end, const char *text);
char *text_append_number(char *end, uint64_t number, unsigned base);

/* The root folder. */
void place_init(struct place *place);
long place_push(struct place *place, const char *name, size_t size);
void place_cut(struct place *place, size_t length);
size_t place_parent_length(const struct place *place);
/* Whether it is `path`, or with `or_above`, a folder on the way there. */
bool place_is(const struct place *place, const char *path, bool or_above);
const char *place_lower(const struct place *place);
/* In the layer that holds it. */
const char *place_real(const struct place *place);
/* Sets `exists` and `status`. */
long place_look(struct place *place);
/* How much of a real path is the upper layer's own; 0 if it lies elsewhere. */
size_t upper_prefix(const char *path);

unsigned place_marks(const struct place *place);
/* Marks the first `length` bytes of its path. */
long place_mark(const struct place *place, size_t length, unsigned marks);
/* The same for a folder, which gets a stand-in. */
long place_mark_folder(struct place *place, size_t length, unsigned marks);
/* Comes before each change to the upper layer. */
void layer_note_change(void);
/* Tells the user, once. */
void layer_notice(struct thread *thread, enum agent_notice notice);

/* ---- resolve.c ---- */

enum resolve_flag {
    FOLLOWS_LAST = 1, /* if that is a symbolic link */
    NAMES_ENTRY = 2,  /* never follows it, even before a slash */
    WILL_CHANGE = 4,
    MAKES_FILE = 8, /* so no slash may follow */
};

/* The kernel is left to judge a path for which this is the result. */
#define RESOLVE_UNKNOWN 1

struct path {
    int folder;
    uint64_t address;
    unsigned flags;
    uint64_t limits; /* openat2's */
};

long resolve_path(struct place *place, struct path path);
/* What a descriptor or AT_FDCWD is open on. `status` is not set. `is_diverted` says whether that
 * file is really in the upper layer. */
long resolve_descriptor(struct place *place, int fd);
/* The same for what a link in /proc names. */
long resolve_link(struct place *place, const char *link);

/* ---- copy.c: from the lower layer to the upper ---- */

enum copy_extent {
    COPY_ALL,
    COPY_EMPTY, /* it is about to be truncated */
};

/* Makes a place private, with a copy of what is there. The view stays as it is. */
long copy_up(struct thread *thread, struct place *place, enum copy_extent extent);
/* Whether a lower file is open, so that the process could tell if it were only hidden. */
bool copy_is_needed(struct thread *thread, struct place *place);
/* Makes it private, with nothing there but what the upper layer has. */
long copy_nothing(struct thread *thread, struct place *place);
/* Lets a lower folder's stand-in hold its mode, owner and times. */
long copy_attributes(struct place *place);
/* Puts the file at `path` in the descriptor's place, with its flags and offset. */
void descriptor_reopen(struct thread *thread, int fd, const char *path);

/* ---- listing.c ---- */

struct folder_entry {
    uint64_t inode;
    int64_t next;
    uint16_t size;
    uint8_t type;
    char name[];
};

/* Any result but 0 ends a visit. */
typedef long (*entry_visitor)(void *context, const struct folder_entry *entry);
long folder_visit_real(const char *path, entry_visitor visit, void *context);
/* Visits what the program sees in a lower folder, "." and ".." too. */
long folder_visit(struct place *folder, entry_visitor visit, void *context);
bool entry_is_dots(const struct folder_entry *entry);
long listing_read(struct file_call *request);
long listing_seek(struct file_call *request);

/* ---- status.c: what calls tell of files ---- */

/* `folder` is the lower folder that a successful call was about, or NULL. */
void status_adjust(struct file_call *request, struct place *folder);
/* fstat and its like. */
long status_of_descriptor(struct file_call *request, int fd);
/* Whether a file from before the start has only its link in the store left. */
bool status_is_removed(int folder, uint64_t path);
/* getcwd, and readlink with its path replaced. */
long status_name(struct file_call *request);

/* ---- paths.c ---- */

/* The call's path of this index: 0 or 1. */
struct path path_of(struct file_call *request, unsigned index, unsigned flags);
/* FOLLOWS_LAST, or 0 if the call is about a symbolic link itself. */
unsigned path_following(struct file_call *request);
/* Has the call name `real` in that path's place. */
void path_replace(struct file_call *request, unsigned index, const char *real);
/* The same, with where the place is. */
void path_aim(struct file_call *request, unsigned index, struct place *place);
/* Whether the program may write to the folder that holds a place. */
long path_check_parent(struct place *place);
/* Readies a place for a call that makes a new file there. */
long path_prepare_new(struct thread *thread, struct place *place);
long paths_look(struct file_call *request);
long paths_open(struct file_call *request);
long paths_change(struct file_call *request);
long paths_control(struct file_call *request);
long paths_lock(struct file_call *request);

/* ---- entries.c: calls that change folders ---- */

long entries_create(struct file_call *request);
long entries_remove(struct file_call *request);
long entries_rename(struct file_call *request);
long entries_link(struct file_call *request);

/* ---- sysroot.c ---- */

/* Has `perform` do the call with the real paths. */
long sysroot_perform(struct file_call *request, long (*perform)(struct file_call *request));

/* ---- sockets.c ---- */

/* bind, connect, sendto and sendmsg. */
long sockets_address(struct file_call *request);
/* A call that gives an address back. */
long sockets_name(struct file_call *request);
