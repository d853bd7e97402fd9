/* What checked functions know of the stack and of globals, under hwcov's --stack and --globals. */
#pragma once

#include "pointer.h"
#include "shadow/report.h"

/* Maps the marks. */
void objects_init(void);

static inline bool objects_may_hold(const void *pointer)
{
    const struct layout_control *layouts = &control.layouts;
    uintptr_t address = pointer_address(pointer);
    return layouts->table &&
           (layout_may_be_local(layouts, (uintptr_t)__builtin_dwarf_cfa(), address) ||
            layout_may_be_global(layouts, address));
}

/* As bounds_room(), for a pointer that objects_may_hold(). */
size_t objects_room(const void *pointer, bool is_string);
/* Finds the outermost object that a failed range leaves, if it is not a block of the heap. */
bool objects_find_left(const void *pointer, size_t size, struct memory_object *object);

/* The size of the member that the caller's code passes as this argument, or SIZE_MAX. The struct
 * may be anywhere, as the types of the caller's pointers tell. */
size_t objects_argument_room(uintptr_t caller, unsigned number);
void objects_check_argument(uintptr_t caller, unsigned number, const void *pointer, size_t size,
                            enum access access);
