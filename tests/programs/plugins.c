/* Loads, runs and unloads plug-ins in turn, so that they take the same address. Each letter of the
 * argument, or else of the input, names one. */
#include <dlfcn.h>

#include "tests/programs/program.h"

int main(int argc, char **argv)
{
    char input[16] = "", name[] = "libplugin-?.so";
    CHECK(argc > 1 || read(STDIN_FILENO, input, sizeof input - 1) >= 0);
    for (const char *letter = argc > 1 ? argv[1] : input; *letter; letter++) {
        name[strlen("libplugin-")] = *letter;
        void *plugin = dlopen(name, RTLD_NOW);
        CHECK(plugin);
        int (*run)(int) = (int (*)(int))dlsym(plugin, "plugin_run");
        say("%s gives %d\n", name, run(9));
        CHECK(dlclose(plugin) == 0);
    }
}
