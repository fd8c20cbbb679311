/* Reads JSON in place, without building a tree, so that numbers and text stay exact. A JSON value
 * is the slice of the document that spells it; NO_TEXT is a missing one. Nothing here reads past
 * its slice, but only validation notices every fault. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/arena.h"
#include "base/text.h"

enum { JSON_MAX_DEPTH = 1000 };

typedef enum {
  JSON_MISSING,
  JSON_NULL,
  JSON_FALSE,
  JSON_TRUE,
  JSON_NUMBER,
  JSON_STRING,
  JSON_ARRAY,
  JSON_OBJECT
} json_type;

json_type json_type_of(text json);
static inline bool json_is_container(text json) {
  return json_type_of(json) >= JSON_ARRAY;
}

static inline const char *json_skip_space(const char *at, const char *end) {
  while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) at++;
  return at;
}
/* Each takes the start of a value and gives its end, or NULL if it is cut short. */
const char *json_skip_string(const char *at, const char *end);
const char *json_skip(const char *at, const char *end);
/* The end of a strict JSON number, or NULL. */
const char *json_skip_number(const char *at, const char *end);

/* Checks one value against RFC 8259 (but for UTF-8), with NaN, Infinity and -Infinity as values, as
 * Python writes them. Gives its end; or NULL, with the place in `*fault` and a short `*cause`. */
const char *json_validate_with_nan(const char *at, const char *end, const char **fault,
                                   const char **cause);
bool json_is_valid(text document);
/* Why a document is not JSON, and at which byte; NULL if it is. */
const char *json_fault(text document, size_t *place);
/* The same as one clause, such as "line 3 is not valid JSON: a colon is expected". */
const char *json_complaint(arena *a, text document);

/* Walks the members of an object or the elements of an array. Any other value has none. */
typedef struct {
  const char *at, *end;
  bool is_object;
  text key; /* with its quotes */
  text value;
} json_items;

json_items json_items_of(text json);
bool json_next(json_items *items);
/* Moves to the next item, but leaves its value unmeasured: `value` runs to the container's end.
 * Call json_items_resume() with the value's real end before moving again. */
bool json_next_unmeasured(json_items *items);
static inline void json_items_resume(json_items *items, const char *value_end) {
  items->at = value_end ? value_end : items->end;
}

/* The first member with this key. */
text json_member(text object, const char *key);
/* The first key, with its quotes, that is not among the space-separated `keys`; else NO_TEXT. */
text json_unknown_key(text object, const char *keys);
/* Whether a quoted string spells `plain`. */
bool json_string_equals(text string, text plain);
/* Appends the text of a quoted string. A lone surrogate becomes U+FFFD. */
void json_unescape(buffer *out, text string);
/* The same text, borrowed from the document when it has no escapes, else built in `scratch`. */
text json_string_text(text string, buffer *scratch);
/* The same as a copy that ends in a NUL; NO_TEXT for any other type. */
text json_string_copy(arena *a, text json);

/* Writes a quoted string. Bytes that are not UTF-8 become U+FFFD, and then it returns false. */
bool json_write_string(buffer *out, text plain);
/* Some JSON text, such as a key, and then a quoted string. */
void json_write_after(buffer *out, const char *before, text plain);

#endif
