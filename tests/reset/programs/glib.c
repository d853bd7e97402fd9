/* Has GLib's own thread and a pool before it reads its input, and uses both afterwards. */
#include <glib-unix.h>
#include <stdio.h>

static GAsyncQueue *results;
static GMainLoop *loop;

static void square(gpointer number, G_GNUC_UNUSED gpointer context)
{
    g_async_queue_push(results, GINT_TO_POINTER(GPOINTER_TO_INT(number) * GPOINTER_TO_INT(number)));
}

static gboolean quit(G_GNUC_UNUSED gpointer context)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

int main(void)
{
    results = g_async_queue_new();
    loop = g_main_loop_new(NULL, FALSE);
    GThreadPool *pool = g_thread_pool_new(square, NULL, 2, TRUE, NULL);
    g_unix_signal_add(SIGUSR1, quit, NULL);
    g_thread_pool_push(pool, GINT_TO_POINTER(getchar()), NULL);
    printf("%d\n", GPOINTER_TO_INT(g_async_queue_pop(results)));
    raise(SIGUSR1);
    g_main_loop_run(loop);
    g_thread_pool_free(pool, FALSE, TRUE);
    return 0;
}
