#pragma once

#include <signal.h>

void agent_handle_signal(int signal, siginfo_t *info, void *context);
