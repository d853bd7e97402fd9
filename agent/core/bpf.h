/* For writing seccomp filters. */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#define LOAD(field, half) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + 4UL * (half))
/* Skips so many instructions if the test holds, or else so many. */
#define SKIP(test, value, if_so, if_not) \
    BPF_JUMP(BPF_JMP | BPF_##test | BPF_K, (uint32_t)(value), if_so, if_not)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
