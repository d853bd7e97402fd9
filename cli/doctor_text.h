#pragma once

#include <jansson.h>

/* Prints the findings of `hwcov doctor` for people. */
void doctor_print(const json_t *report);
