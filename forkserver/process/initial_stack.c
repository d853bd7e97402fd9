#include "forkserver/process/initial_stack.h"

#include <string.h>

#include "base/error.h"
#include "base/process.h"

enum {
    STACK_ALIGNMENT = 16
};

/* Reads entries of `stride` words, up to and with the one that starts with 0. */
static int read_list(struct initial_stack *stack, unsigned stride, word_list *list)
{
    for (;; stack->end += stack->word_size) {
        uint64_t word = 0;
        if (process_read(stack->pid, stack->end, &word, stack->word_size) != stack->word_size)
            return fail(ERROR_TARGET, "cannot read the program's arguments");
        if (!word && list->count % stride == 0)
            break;
        if (vec_push(list, word) < 0)
            return -ERROR_MEMORY;
    }
    stack->end += (uint64_t)stride * stack->word_size;
    return 0;
}

int initial_stack_init(struct initial_stack *stack, pid_t pid, uint64_t sp, unsigned word_size)
{
    /* The first word is the number of arguments. */
    *stack = (struct initial_stack){pid, word_size, .end = sp + word_size};
    int result = read_list(stack, 1, &stack->arguments);
    result = result ?: read_list(stack, 1, &stack->variables);
    return result ?: read_list(stack, 2, &stack->auxiliary);
}

void initial_stack_finish(struct initial_stack *stack)
{
    vec_finish(&stack->arguments);
    vec_finish(&stack->variables);
    vec_finish(&stack->auxiliary);
}

int initial_stack_add_text(struct initial_stack *stack, const char *text, uint64_t *address)
{
    *address = stack->end -= strlen(text) + 1;
    return process_write(stack->pid, *address, text, strlen(text) + 1);
}

void initial_stack_set_auxiliary(struct initial_stack *stack, uint64_t type, uint64_t value)
{
    for (size_t i = 0; i < stack->auxiliary.count; i += 2)
        if (stack->auxiliary.items[i] == type)
            stack->auxiliary.items[i + 1] = value;
}

int initial_stack_write(const struct initial_stack *stack, uint64_t *sp)
{
    const word_list *lists[] = {&stack->arguments, &stack->variables, &stack->auxiliary};
    /* With the count, the ends of the lists, and the value of AT_NULL. */
    size_t size = stack->word_size, count = 2 + COUNT_OF(lists);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        count += lists[i]->count;
    uint8_t *bytes = calloc(count, size);
    if (!bytes)
        return fail_memory();
    uint8_t *at = mempcpy(bytes, &stack->arguments.count, size);
    for (size_t i = 0; i < COUNT_OF(lists); i++, at += size)
        vec_each (word, lists[i])
            at = mempcpy(at, word, size);
    *sp = ALIGN_DOWN(stack->end - count * size, STACK_ALIGNMENT);
    int result = process_write(stack->pid, *sp, bytes, count * size);
    free(bytes);
    return result;
}
