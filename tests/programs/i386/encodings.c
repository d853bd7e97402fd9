/* Usage: encodings COUNT [all]
 *
 * Runs so many random encodings, valid or not, each from a random state, and prints a hash of the
 * states and signals that they end with; or with a second argument, one for each. */
#include <ucontext.h>

#include "tests/programs/program.h"

enum {
    PAGE = 4096,
    CODE = 0x600000, /* so that no sum of pointers leads into other memory */
    DATA = CODE + 0x10000,
    USED_DATA = 512, /* around the middle of its page */
    INT3 = 0xcc,
    ARITHMETIC_FLAGS = 0x8d5,
};

static uint8_t *const code = (uint8_t *)CODE + PAGE / 2;
static uint32_t *const data = (uint32_t *)(DATA + (PAGE - USED_DATA) / 2);
static uint32_t hash, chance = 1;
static int done, count;
static bool shows_all;
static char text[64];

static uint32_t draw(uint32_t limit)
{
    chance ^= chance << 13;
    chance ^= chance >> 17;
    chance ^= chance << 5;
    return chance % limit;
}

#define DRAW_FROM(bytes) (uint8_t)(bytes)[draw(sizeof(bytes) - 1)]
#define IS_AMONG(byte, bytes) memchr(bytes, byte, sizeof(bytes) - 1)

/* Not those that load a segment or the flags, call the kernel, or tell the time or an address; nor
 * those that differ among CPUs; nor bswap and lods, whose pointers could lead into hwcov's memory.
 */
static uint8_t draw_opcode(bool is_escaped)
{
    static const char plain[] =
        "\x07\x0f\x17\x1f\x65\x8e\x9a\x9d\xad\xc4\xc5\xc6\xc7\xca\xcb\xcd\xcf\xd9"
        "\xdd\xea";
    static const char escaped[] = "\x00\x01\x05\x07\x0d\x1a\x1b\x20\x22\x31\x33\x34\xa1\xa2\xa9\xae"
                                  "\xb2\xb4\xb5\xc7\xc8\xc9\xca\xcb\xcc\xcd\xce\xcf";
    for (;;) {
        uint8_t byte = draw(256);
        if (!(is_escaped ? IS_AMONG(byte, escaped) : IS_AMONG(byte, plain)))
            return byte;
    }
}

/* Whatever the opcode does not take for its operands runs as further instructions. */
static uint8_t *draw_operands(uint8_t *at)
{
    uint8_t modrm = *at++ = draw_opcode(false);
    if ((modrm & 0xc7) == 5) {
        uint32_t address = DATA + PAGE / 2;
        return mempcpy(at, &address, sizeof address);
    }
    for (int left = (int)draw(3); left; left--)
        *at++ = DRAW_FROM("\x24\x20\x40\x41\x4c\x90\x91\x99\xf8");
    return at;
}

static void draw_code(void)
{
    uint8_t *at = memset(code, INT3, 32);
    while (draw(4) == 0 && at < code + 3)
        *at++ = DRAW_FROM("\x26\x2e\x36\x3e\x64\x66\x66\x66\x67\xf0\xf2\xf3");
    unsigned map = draw(12);
    if (map == 0) {
        *at++ = 0xc4;
        *at++ = 0xc1 + draw(3) + 0x20 * draw(2);
        *at++ = draw(256);
    } else if (map <= 4) {
        *at++ = 0x0f;
    }
    if (map == 1)
        *at++ = DRAW_FROM("\x38\x3a");
    *at++ = draw_opcode(map <= 4);
    at = draw_operands(at);
    for (uint8_t *byte = code; byte < at; byte++) {
        bool may_branch = *byte >> 4 == 7 || *byte >> 4 == 0xe;
        /* A short way back could be a loop. */
        if (may_branch && byte[1] >= 0xf0)
            byte[1] = 0x40;
        /* Before loope and loopne, a repeat prefix has a meaning on AMD's CPUs alone. */
        if (*byte >> 1 == 0xf2 >> 1 &&
            (memchr(byte, 0xe0, at - byte) || memchr(byte, 0xe1, at - byte)))
            *byte = 0x3e;
        sprintf(text + 3 * (byte - code), "%02x ", *byte);
    }
}

static uint32_t draw_value(void)
{
    return draw(3) ? DATA + PAGE / 2 + draw(64) - 32 : draw(2) ? draw(8) : chance % 0x10000 - 0x100;
}

static void mix(uint32_t value)
{
    hash = (hash ^ value) * 0x9e3779b1;
    hash ^= hash >> 15;
}

static void take_result(const siginfo_t *info, const greg_t *registers)
{
    for (int i = REG_EDI; i <= REG_EAX; i++)
        mix(registers[i]);
    for (size_t i = 0; i < USED_DATA / sizeof *data; i++)
        mix(data[i]);
    mix(registers[REG_EIP]);
    mix(registers[REG_EFL] & ARITHMETIC_FLAGS);
    /* 64-bit mode has no fault of its own for a stack that wraps at 4 GiB. */
    mix(info->si_signo == SIGBUS ? SIGSEGV : info->si_signo);
    if (!shows_all)
        return;
    say("%s: signal %d at %x, %08x\n", text, info->si_signo, registers[REG_EIP], hash);
    hash = 0;
}

static void go_on(UNUSED int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (done)
        take_result(info, registers);
    if (done++ == count) {
        say("%08x\n", hash);
        _exit(0);
    }
    draw_code();
    memset((void *)DATA, 0, PAGE);
    for (size_t i = 0; i < USED_DATA / sizeof *data; i++)
        data[i] = draw_value();
    for (int i = REG_EDI; i <= REG_EAX; i++)
        registers[i] = (greg_t)draw_value();
    registers[REG_EIP] = (greg_t)code;
    registers[REG_EFL] = (greg_t)(chance & ARITHMETIC_FLAGS);
    /* The floating-point state starts afresh too. */
    ((ucontext_t *)context)->uc_mcontext.fpregs = NULL;
}

int main(int argc, char **argv)
{
    static char stack[1 << 16];
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    CHECK(argc > 1);
    count = atoi(argv[1]);
    shows_all = argc > 2;
    CHECK(mmap((void *)CODE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0) != MAP_FAILED);
    CHECK(mmap((void *)DATA, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED);
    memset((void *)CODE, INT3, PAGE);
    CHECK(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        handle(signals[i], go_on, SA_ONSTACK);
    __builtin_trap();
}
