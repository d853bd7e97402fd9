/* Takes the translator's place on a host that has no code generator. */
#include "arch/labelling.h"
#include "base/error.h"
#include "translator/translator.h"

static int refuse(void)
{
    return fail(ERROR_UNSUPPORTED, "this architecture has no software source");
}

int translator_create(UNUSED const struct translator_config *config,
                      UNUSED struct translator **created)
{
    return refuse();
}

void translator_destroy(UNUSED struct translator *translator)
{
}

int translator_translate(UNUSED struct translator *translator,
                         UNUSED const struct translation_request *request,
                         UNUSED struct block **block)
{
    return refuse();
}

const char *labelling_mnemonic(UNUSED unsigned number)
{
    return NULL;
}

const char *labelling_tunable(void)
{
    return NULL;
}
