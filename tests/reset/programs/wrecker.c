/* Builds a list, reads the file that its argument names, and frees the list. It prints "parsed"
 * where it parses, which aborts for an input with a '!'. It prints "torn down" once
 * the list is gone. Each shape of program is a main of its own, which a macro selects. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef NODES
#define NODES 300
#endif

struct node {
    struct node *next;
};

static struct node *list;
static char input[256];
static ssize_t size;

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        abort();
}

static void build(long count)
{
    while (count--) {
        struct node *node = malloc(sizeof *node);
        node->next = list;
        list = node;
    }
}

static void load(const char *path)
{
    size = read(open(path, O_RDONLY), input, sizeof input - 1);
}

static void parse(void)
{
    for (ssize_t i = 0; i < size; i++)
        if (input[i] == '!')
            abort();
    say("parsed ");
}

static void tear_down(void)
{
    for (struct node *next; list; list = next) {
        next = list->next;
        free(list);
    }
    say("torn down ");
}

__attribute__((unused)) static void tear_down_and_parse(void)
{
    tear_down();
    parse();
}

__attribute__((unused)) static void parse_and_tear_down(void)
{
    parse();
    tear_down();
}

__attribute__((unused)) static void work(const char *path)
{
    load(path);
    parse();
    tear_down();
}

__attribute__((unused)) static void finish(void)
{
    say("finishing ");
    tear_down();
}

__attribute__((unused)) static void check_and_release(void *buffer)
{
    if (input[0] == '!')
        abort();
    free(buffer);
}

__attribute__((unused)) static void parse_and_release(void *buffer)
{
    say("checked ");
    check_and_release(buffer);
}

int main(__attribute__((unused)) int argc, char **argv)
{
    build(NODES);
#if defined(NESTED)
    work(argv[1]);
#else
    load(argv[1]);
#endif
#if defined(PLAIN)
    parse();
    build(size);
    tear_down();
#elif defined(PARSES_AFTER)
    tear_down();
    parse();
#elif defined(PARSES_INSIDE)
    tear_down_and_parse();
#elif defined(PARSES_RARELY)
    int is_long = size > 100;
    tear_down();
    if (is_long)
        parse();
#elif defined(PARSES_INLINE)
    tear_down();
    if (input[0] == '!')
        *(volatile int *)list = 0;
#elif defined(PARSES_FIRST)
    parse_and_tear_down();
#elif defined(PARSER_FREES)
    parse_and_release(malloc(1));
    tear_down();
#elif defined(PARSER_FREES_AFTER)
    void *buffer = malloc(1);
    tear_down();
    check_and_release(buffer);
#elif defined(LOOPS)
    for (ssize_t done = 0; done < size; done += 100) {
        parse();
        tear_down();
    }
#elif defined(CALLS_TWICE)
    if (size > 100)
        finish();
    parse();
    finish();
#endif
    return 3;
}
