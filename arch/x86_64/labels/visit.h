/* The way from an inline check of labels or marks to the agent, and back. */
#pragma once

#include "arch/labelling.h"

/* `site` starts with a struct label_site. The agent gives back the registers that are `saved`. */
struct label_visit visit_emit(struct emitter *cold, unsigned saved, const void *site, size_t size);
/* Makes the agent come back to what is emitted next. */
void visit_resume_here(const struct emitter *out, struct label_visit visit);
