/* Writes JSON for a reader: text without its escapes, and structure as an indented outline. */
#ifndef TREE_OUTLINE_H
#define TREE_OUTLINE_H

#include "base/arena.h"
#include "base/json.h"

/* A string's text; any other value as it is spelled. */
text outline_plain(arena *a, text json);
/* The object, array or escaped string that a string spells; any other value as it is. */
text outline_unwrap(arena *a, text json);
/* Appends whole lines, or nothing for a missing or empty value. Control characters are escaped. */
void outline_write(buffer *out, arena *a, text json);

#endif
