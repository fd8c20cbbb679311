/* Paths into JSON documents, found without parsing what lies beside or after them. */
#ifndef BASE_JSON_PATH_H
#define BASE_JSON_PATH_H

#include "base/arena.h"
#include "base/json.h"

/* A key, or, when `key.at` is NULL, an array index. */
typedef struct {
  text key;
  int64_t index;
} json_step;

typedef struct {
  json_step *steps;
  int count;
} json_path;

/* Reads SQLite's spelling: $.a."b.c"[0], with JSON escapes inside quotes. False if it is not one,
 * or if memory ran out. */
bool json_path_parse(arena *a, text spelling, json_path *path);
/* Writes that spelling with every key quoted. */
void json_path_write(buffer *out, json_path path);

text json_find(text document, json_path path);
/* The value at plain dotted keys, such as "llm.token_count.prompt". */
text json_find_dotted(text document, const char *dotted);

#endif
