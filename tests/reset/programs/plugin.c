const char *plugin_name(void);

static char name[] = NAME " 0";

const char *plugin_name(void)
{
    name[sizeof name - 2]++;
    return name;
}
