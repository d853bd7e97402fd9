/* With -DPLUGIN=N a plug-in; otherwise a host that loads FOLDER/plugin.so for each letter read. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef PLUGIN
int work(int letter)
{
    return letter == PLUGIN ? puts("never") : 0;
}
#else
int main(void)
{
    for (int letter; (letter = getchar()) != EOF;) {
        char path[32];
        snprintf(path, sizeof path, "./%c/plugin.so", letter);
        int (*work)(int) = (int (*)(int))dlsym(dlopen(path, RTLD_NOW), "work");
        work(letter);
    }
    return 0;
}
#endif
