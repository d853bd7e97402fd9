/* The list of tools, and what they may ask of the translator.
 *
 * To add a tool, write tools/NAME.c, define NAME_tool in it, and add NAME to the list in
 * meson.build. tests/translator/x86_64/test_tool.c has a tool with every hook, and runs its code
 * without an agent. */
#include "config.h"
#include "translator/internal.h"

#define DECLARE(name) extern const struct tool name;
#define ADDRESS(name) &(name),
EACH_TOOL(DECLARE)
const struct tool *const registered_tools[MAX_TOOLS + 1] = {EACH_TOOL(ADDRESS)};

void tools_begin(struct translation *translation)
{
    const struct translator *translator = translation->translator;
    translation->active_tools = 0;
    for (unsigned i = 0; translator->config.tools[i]; i++) {
        translation->state = translator->states[i];
        translation->active_tools |= (uint32_t)translator->config.tools[i]->begin(translation) << i;
    }
}

unsigned tool_borrow(struct translation *translation, uint64_t pc, unsigned wanted)
{
    if ((wanted & SCRATCH_FLAGS) && !unit_flags_are_live(&translation->unit, pc, ARITHMETIC_FLAGS))
        wanted &= ~SCRATCH_FLAGS;
    codegen_save(translation->out, wanted);
    return wanted;
}

void tool_count(struct translation *translation, uint64_t pc, size_t offset, unsigned size)
{
    codegen_count(translation->out, offsetof(struct lane, data) + offset, size,
                  unit_flags_are_live(&translation->unit, pc, COUNTER_FLAGS));
}

struct edge_end tool_edge_end(const struct translation *translation, uint64_t pc)
{
    const struct region *region = translation->unit.region;
    return (struct edge_end){pc, region->module, pc - region->base};
}

struct edge tool_edge(const struct translation *translation, const struct instruction *branch,
                      bool taken)
{
    uint64_t to = taken ? branch->insn.target : instruction_next(branch);
    return (struct edge){tool_edge_end(translation, branch->pc), tool_edge_end(translation, to), 0,
                         to == instruction_next(branch) ? EDGE_NOT_TAKEN : EDGE_TAKEN};
}
