/* Overflows of the stack, of globals and of members. A case's first word says which. */
#include <alloca.h>

#include "cases.h"

#define APART __attribute__((noinline))

static const char *text(size_t length)
{
    char *made = letters(length + 1);
    made[length] = '\0';
    return made;
}

APART void fill(volatile char *to, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = (char)i;
}

APART int sum(const volatile int *from, const volatile int *end)
{
    int total = 0;
    while (from != end)
        total += *from++;
    return total;
}

APART void copy_text(char *to, const char *from)
{
    strcpy(to, from);
    USE(to);
}

APART long word_at(const long *words, long index)
{
    return words[index];
}

APART void copy_onto_itself(volatile long *word)
{
    *word = *word;
}

/* How many words lie between an array and the return address of its function. */
#if defined __clang__ || defined __aarch64__
#define RETURN_ADDRESS ((long *)__builtin_frame_address(0) + 1)
#else
#define RETURN_ADDRESS ((long *)__builtin_dwarf_cfa() - 1)
#endif
#define TO_RETURN_ADDRESS(array) (RETURN_ADDRESS - HIDE((long *)(array)))

CASE(stack_indexed_write)
{
    char buffer[10];
    buffer[HIDE(10)] = 1;
    USE(buffer);
}

CASE(stack_indexed_read)
{
    int numbers[8] = {0};
    USE(numbers);
    USE(numbers[HIDE(8)]);
}

CASE(stack_indexed_underflow)
{
    int numbers[8];
    numbers[HIDE(-1)] = 1;
    USE(numbers);
}

CASE(stack_indexed_into_neighbour)
{
    int first[4], second[4];
    USE(first);
    USE(second);
    if (HIDE(&first[0]) < HIDE(&second[0]))
        first[HIDE(4)] = 1;
    else
        second[HIDE(4)] = 1;
    USE(first);
    USE(second);
}

CASE(stack_loop)
{
    int first[6], second[6], count = HIDE(7);
    for (int i = 0; i < count; i++)
        first[i] = HIDE(i);
    USE(first);
    USE(second);
}

CASE(stack_loop_in_callee)
{
    char first[16], second[16];
    USE(second);
    fill(first, HIDE(17));
}

CASE(stack_pointer_loop_read)
{
    int first[5] = {0}, second[5] = {0};
    USE(second);
    USE(sum(first, first + HIDE(6)));
}

CASE(stack_long_over_read)
{
    int numbers[4] = {0};
    USE(sum(numbers, numbers + HIDE(40)));
}

CASE(stack_return_address_read)
{
    long words[4] = {0};
    USE(word_at(HIDE(&words[0]), TO_RETURN_ADDRESS(words)));
}

CASE(stack_return_address_write)
{
    long words[4] = {0};
    copy_onto_itself(words + TO_RETURN_ADDRESS(words));
}

CASE(stack_memcpy)
{
    char first[24], second[24];
    USE(second);
    memcpy(first, letters(64), HIDE(25));
    USE(first);
}

CASE(stack_long_memcpy_read)
{
    char buffer[24] = "";
    USE(memcpy(letters(256), HIDE(&buffer[0]), HIDE(200)));
}

CASE(stack_strcpy_in_callee)
{
    char name[8];
    copy_text(name, text(8));
}

CASE(stack_sprintf)
{
    char line[12];
    sprintf(line, "<%s>", text(10));
    USE(line);
}

CASE(stack_alloca)
{
    char *room = alloca(HIDE(10));
    fill(room, HIDE(11));
}

CASE(stack_use_after_scope)
{
    char *kept;
    {
        char brief[8];
        kept = HIDE(&brief[0]);
    }
    fill(kept, 1);
}

char global_bytes[10], global_after[10];
int global_numbers[8], global_more[8];
static const short global_table[5] = {1, 2, 3, 4, 5};

CASE(global_indexed_write)
{
    global_bytes[HIDE(10)] = 1;
}

CASE(global_indexed_read)
{
    USE(global_numbers[HIDE(8)]);
}

CASE(global_constant_read)
{
    USE(global_table[HIDE(5)]);
}

CASE(global_static_local)
{
    static long counts[3];
    counts[HIDE(3)]++;
    USE(counts);
}

CASE(global_loop)
{
    int count = HIDE(9);
    for (int i = 0; i < count; i++)
        global_more[i] = HIDE(i);
}

CASE(global_loop_in_callee)
{
    fill(global_after, HIDE(11));
}

CASE(global_memset)
{
    memset(global_numbers, 0, HIDE(33));
}

CASE(global_strlen)
{
    memset(global_bytes, 'a', sizeof global_bytes);
    USE(strlen(HIDE(&global_bytes[0])));
}

struct account {
    int id;
    char name[8];
    char role[24];
} global_account;

CASE(member_on_stack)
{
    struct account account;
    copy_text(account.name, text(8));
}

CASE(member_of_global)
{
    strcpy(global_account.name, text(12));
}

APART void rename_account(struct account *account, const char *name)
{
    strcpy(account->name, name);
    USE(account);
}

CASE(member_on_heap)
{
    rename_account(HIDE((struct account *)malloc(sizeof(struct account))), text(12));
}

int main(int argc, char **argv)
{
    /* With "- FILE", the file names the case. */
    char name[64] = "";
    if (argc == 3 && fscanf(fopen(argv[2], "r"), "%63s", name) == 1)
        return run_case(2, (char *[]){argv[0], name});
    return run_case(argc, argv);
}
