/* The command line of the caller, the program that runs a library's function:
 *
 *     hwcov-caller MODE LIBRARY OFFSET NAME ARGUMENT... -- LIBRARY [WORD...]
 *
 * The library is preloaded. NAME is empty unless the function is exported. An ARGUMENT is a letter
 * of enum call_argument, and then its value in hex. The words after "--" are the library's own
 * command line; the last that is no option names the input, in place of standard input. */
#pragma once

#define CALLER_NAME "hwcov-caller"
#define CALLER_TURN "hwcov_call" /* makes one call, from the input and its size */
#define CALLER_TELLS "tell"      /* the MODE in which it prints the result */
#define HARNESS_FUNCTION "LLVMFuzzerTestOneInput"

enum call_argument {
    CALL_DATA = 'd',
    CALL_TEXT = 't',
    CALL_SIZE = 'l',
    CALL_SIZE_REFERENCE = 'L',
    CALL_INTEGER = 'i',
    CALL_REAL = 'f',   /* the bits of a double */
    CALL_STRING = 's', /* two digits a byte */
    CALL_BUFFER = 'b',
    CALL_REFERENCE = 'r',
};

enum {
    CALL_MAX_ARGUMENTS = 16,
    CALL_MAX_REALS = 8, /* beside those; the registers that both architectures have for them */
};
