#include "tests/coverage/fixture.h"

#include <stdlib.h>

const char *succeeded(struct outcome outcome)
{
    cr_assert_eq(outcome.code, 0, "exit %d: %s%s", outcome.code, outcome.out, outcome.err);
    return outcome.out;
}

void assert_refused(struct outcome outcome, int code, const char *message)
{
    cr_assert_eq(outcome.code, code, "exit %d: %s", outcome.code, outcome.err);
    assert_contains(outcome.err, message);
}

void build_app(const char *source, const char *flags)
{
    must("%s '" PROGRAMS "%s' -w %s -o app", strstr(source, ".cpp") ? "g++" : "gcc", source, flags);
}

void build_with_libraries(void)
{
    must("gcc -w -g -fdebug-prefix-map=/=/absent/ -shared -fPIC -DIDLE '" PROGRAMS
         "libraries.c' -o libidle.so && "
         "gcc -w -shared -fPIC -DUSED '" PROGRAMS "libraries.c' -o libused.so && "
         "gcc -w '" PROGRAMS
         "libraries.c' -Wl,--no-as-needed,-rpath,$PWD -L. -lidle -lused -o zapp");
}

void analyze_unrun_app(struct profile *profile, struct analysis *analysis)
{
    struct module_store *store;
    const struct module *module;
    assert_ok(module_store_create(&store));
    assert_ok(module_store_open(store, scratch("app"), &module));
    assert_ok(profile_add_module(profile, module->path, module->build_id));
    assert_ok(vec_push(&profile->modules.items->scope, (struct range){0, module->extent}));
    module_store_destroy(store);
    assert_ok(analysis_init(analysis, profile, &(struct analysis_options){0}));
}

void make_inputs(const char *folder, const char *words)
{
    must("mkdir -p %s && for word in %s; do printf %%s $word > %s/$word; done", folder, words,
         folder);
}

long line_of(const char *source, const char *comment)
{
    return strtol(must("grep -nF '/* %s */' '" PROGRAMS "%s'", comment, source), NULL, 10);
}

json_t *parse_json(const char *text)
{
    static json_t *documents;
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    cr_assert_not_null(document, "%s", error.text);
    documents = documents ?: json_array();
    json_array_append_new(documents, document);
    return document;
}

json_t *read_report(const char *folder)
{
    return parse_json(read_file(format("%s/report.json", scratch(folder)), NULL));
}

json_t *json_at(json_t *value, const char *path)
{
    for (const char *key = path; *key;) {
        size_t length = strcspn(key, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_getn(value, key, length);
        cr_assert_not_null(value, "there is no %s", path);
        key += length + (key[length] == '/');
    }
    return value;
}

json_t *report_function(json_t *report, const char *name)
{
    json_t *modules = json_at(report, "modules"), *found = NULL;
    for (size_t i = 0; i < json_array_size(modules); i++) {
        json_t *functions = json_at(json_array_get(modules, i), "functions");
        for (size_t j = 0; j < json_array_size(functions); j++)
            if (strcmp(text_at(json_array_get(functions, j), "name"), name) == 0)
                found = json_array_get(functions, j);
    }
    cr_assert_not_null(found, "there is no function %s", name);
    return found;
}
