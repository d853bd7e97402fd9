#include "shadow/objects.h"

#include <sys/mman.h>

#include "shadow/heap.h"
#include "shadow/system.h"

void objects_init(void)
{
    char *marks = system_map((1 << GUARD_MARK_BITS) + 2 * GUARD_MARK_SLACK, PROT_READ | PROT_WRITE);
    control.layouts.marks = marks ? (uintptr_t)marks + GUARD_MARK_SLACK : 0;
    control.layouts.signature_bits = pointer_signature_bits();
}

static void ask(UNUSED void *context, uint64_t key)
{
    sys(LAYOUT_CALL, (uint32_t)key, key >> 32);
}

/* The search starts in the frame of the caller. */
__attribute__((noinline)) static bool find(const void *pointer, bool wants_members,
                                           struct memory_object *object)
{
    struct layout_search search = {&control.layouts,
                                   CALLER,
                                   (uintptr_t)__builtin_dwarf_cfa(),
                                   *(const uintptr_t *)__builtin_frame_address(0),
                                   wants_members,
                                   ask};
    /* Who starts at a guard knows where it is, as an unwinder does. */
    return layout_find(&search, pointer_address(pointer), object) && object->kind != OBJECT_GUARD;
}

static size_t room_in(const struct memory_object *object, const void *pointer)
{
    return object->start + object->size - pointer_address(pointer);
}

size_t objects_room(const void *pointer, bool is_string)
{
    struct memory_object object;
    if (!report_under_way() && find(pointer, is_string, &object))
        return room_in(&object, pointer);
    return heap_room(pointer); /* a coroutine's stack may have blocks above it */
}

bool objects_find_left(const void *pointer, size_t size, struct memory_object *object)
{
    return objects_may_hold(pointer) &&
           ((find(pointer, false, object) && size > room_in(object, pointer)) ||
            find(pointer, true, object));
}

static const struct memory_object *find_argument(uintptr_t caller, unsigned number)
{
    const struct layout_control *layouts = &control.layouts;
    if (!layouts->table || !(layouts->checks_stack || layouts->module_count))
        return NULL;
    const struct layout_entry *entry =
        layout_get(&(struct layout_search){layouts, .ask = ask}, caller);
    return entry && entry->arguments[number].kind ? &entry->arguments[number] : NULL;
}

size_t objects_argument_room(uintptr_t caller, unsigned number)
{
    const struct memory_object *member = find_argument(caller, number);
    return member ? member->size : SIZE_MAX;
}

void objects_check_argument(uintptr_t caller, unsigned number, const void *pointer, size_t size,
                            enum access access)
{
    const struct memory_object *member = find_argument(caller, number);
    if (LIKELY(!member || size <= member->size))
        return;
    struct memory_object placed = *member;
    placed.start = (int64_t)pointer_address(pointer);
    report_object(&placed, pointer, size, access);
}
