/* Counts the key paths in a run of JSON documents. Arrays are counted, but not entered. */
#ifndef BASE_CENSUS_H
#define BASE_CENSUS_H

#include "base/intern.h"
#include "base/json_path.h"

enum { CENSUS_DEPTH = 8, CENSUS_EXAMPLE_SIZE = 80 };

typedef struct {
  int64_t count;  /* of documents where it is not null */
  uint32_t types; /* a bit for each json_type */
  uint32_t successor, example_size;
  char example[CENSUS_EXAMPLE_SIZE]; /* the start of the first such value, as JSON */
} census_entry;

/* Start it with {.most_paths = n}. Paths are numbered from 0, each after its parent. */
typedef struct census {
  uint32_t most_paths;
  bool is_incomplete; /* it met more than that */
  bool failed;        /* for lack of memory */
  bool met_escape;    /* in a key */
  /* If set, it is told each value that is counted. */
  void (*visit)(struct census *c, uint32_t path, text json);
  intern_table paths;
  uint32_t last_path;
  buffer entries, key;
} census;

void census_add(census *c, text document);
static inline census_entry *census_entry_of(const census *c, uint32_t path) {
  return (census_entry *)c->entries.at + path;
}
/* The keys are valid until the census next changes. */
json_path census_path(const census *c, uint32_t path, json_step steps[CENSUS_DEPTH]);

void census_write(const census *c, buffer *out);
/* Adds what census_write() wrote. False if those bytes are damaged. */
bool census_merge(census *c, text written);
void census_free(census *c);

#endif
