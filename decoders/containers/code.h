/* The code that --pages and --image supply. Both add to container->space. */
#pragma once

#include "decoders/containers/container.h"

int container_add_pages(struct container *container, const char *prefix);
/* `text` is FILE@BASE. */
int container_add_image(struct container *container, const char *text);
/* The bytes must last until the container is closed. */
int container_add_flat(struct container *container, uint64_t address, const uint8_t *bytes,
                       size_t size);
