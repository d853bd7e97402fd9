// SPDX-License-Identifier: GPL-2.0
/* `rep movs` and `rep stos` trap after each element, and would be most of all steps. They make no
 * packet, so the trap handler does their work. */
#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/uaccess.h>

#include "silicon.h"

#define MOVS 0xa4
#define STOS 0xaa

static size_t rest_of_page(u64 address)
{
    return PAGE_SIZE - offset_in_page(address);
}

/* Within one page on each side, so that it is done whole or not at all. */
static bool do_part(struct pt_regs *regs, bool copies, size_t width)
{
    u8 bytes[512];
    size_t size = min3(sizeof bytes, rest_of_page(regs->di), (regs->cx - 1) * width);
    if (copies)
        size = min3(size, rest_of_page(regs->si), regs->di - regs->si);
    size = round_down(size, width);
    if (size == 0 || (copies && copy_from_user_nofault(bytes, (void __user *)regs->si, size)))
        return false;
    for (size_t i = 0; i < size && !copies; i++)
        bytes[i] = regs->ax >> 8 * (i % width);
    if (copy_to_user_nofault((void __user *)regs->di, bytes, size))
        return false;
    regs->di += size;
    regs->si += copies ? size : 0;
    regs->cx -= size / width;
    return true;
}

void repeats_hasten(struct pt_regs *regs)
{
    u8 code[3];
    if (regs->flags & X86_EFLAGS_DF || !packets_fetch(code, regs->ip, sizeof code) ||
        code[0] != 0xf3)
        return;
    bool is_wide = code[1] == 0x48 && user_64bit_mode(regs);
    u8 opcode = is_wide ? code[2] ^ 1 : code[1];
    if (opcode != MOVS && opcode != STOS)
        return;
    while (regs->cx > 1 && do_part(regs, opcode == MOVS, is_wide ? 8 : 1))
        ;
}
