/* Writes a chat's messages by role, in OpenInference's shape or in those of the model APIs. */
#ifndef TREE_MESSAGES_H
#define TREE_MESSAGES_H

#include "base/arena.h"

/* Gives whether any message of the JSON array had something to say. */
bool messages_write(buffer *out, arena *a, text messages);

#endif
