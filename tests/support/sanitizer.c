/* ASan's settings for hwcov and the tests. In the environment they would reach the targets too. */

const char *sanitizer_options(void) __asm__("__asan_default_options");

/* The tests start many short processes, whose time goes to fresh pages for a large quarantine. */
__attribute__((visibility("default"))) const char *sanitizer_options(void)
{
    return "quarantine_size_mb=8:malloc_context_size=8";
}
