/* JSON values as they are stored: compact, with non-ASCII text unescaped and numbers exact. Each
 * function takes JSON that is known to be valid, and gives NO_TEXT after an error. */
#ifndef IMPORT_VALUES_H
#define IMPORT_VALUES_H

#include "base/arena.h"
#include "base/json.h"

/* The limit on the parts of a key and on nested OTLP values, which are walked by recursion. */
enum { DEEPEST_NESTING = 64 };

/* Where the values of one span are made. `scratch` holds nothing between calls. */
typedef struct {
  arena memory;
  buffer scratch;
} workspace;

/* Moves `scratch` into the arena. */
text values_keep(workspace *w);
text values_stored(workspace *w, text json);
text values_string(workspace *w, text plain);
text values_integer(workspace *w, int64_t number);
/* null for NaN and the infinities. */
text values_real(workspace *w, double number);
/* The value that a string spells as JSON; any other value, or string, is given back as it is. */
text values_parsed(workspace *w, text json);
/* A string as it is, and any other value as a string of JSON, laid out as Python does. */
text values_as_string(workspace *w, text json);
/* The text of a string, or the spelling of any other value; NO_TEXT for null. */
text values_plain(workspace *w, text json);
/* From a number, or a string that holds one. */
bool values_to_real(text json, double *number);
bool values_to_integer(text json, int64_t *number);

static inline bool is_given(text json) {
  return json.at && json.size && json.at[0] != 'n' && json.at[0] != 'N';
}
static inline text unquoted(text json) {
  return json.size >= 2 && json.at[0] == '"' ? (text){json.at + 1, json.size - 2} : json;
}
/* Whether a quoted key is `name`, which is in lower case: in any case, underscores aside. */
static inline bool key_is(text key, const char *name) {
  for (const char *at = key.at + 1; *at != '"'; at++)
    if (*at != '_' && ascii_lower(*at) != *name++) return false;
  return !*name;
}
/* Where `key` stands among `names`, or `count`. */
int key_among(text key, const char *const *names, int count);
/* Sets each of `values` to the member with that one of `names`, or to NO_TEXT. */
void pick_members(text object, const char *const *names, int count, text *values);

#endif
