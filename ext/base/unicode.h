/* What needs Unicode's tables: case folding, and text that is safe and measured for display. */
#ifndef BASE_UNICODE_H
#define BASE_UNICODE_H

#include "base/text.h"

/* Takes one character off `*rest`, which is not empty. A byte that is not UTF-8 gives -1. */
int32_t unicode_next(text *rest);
/* The first byte that is not UTF-8, or NULL. */
const char *unicode_first_fault(text bytes);
static inline bool unicode_is_valid(text bytes) {
  return !unicode_first_fault(bytes);
}
/* Appends `source` under simple case folding: one code point to one. */
void unicode_fold(buffer *out, text source);
/* Whether `haystack`, once folded, holds `folded_needle`. Check `scratch->failed` afterwards. */
bool unicode_contains(text haystack, text folded_needle, buffer *scratch);

/* Terminal columns that printable text takes. */
size_t unicode_width(text printable);
/* Appends untrusted text with control and direction characters spelled as escapes (\n, \x1b,
 * \u202e) and bad bytes replaced. Past `max_width` columns it ends in "…". Gives the width. */
size_t unicode_write_line(buffer *out, text source, size_t max_width);
/* The same for a block of text: line feeds and tabs stay, and CRLF becomes a line feed. */
void unicode_write_block(buffer *out, text source);

#endif
