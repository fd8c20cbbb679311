/* Numbers distinct byte strings 0, 1, 2... in order of arrival. Callers keep whatever belongs to a
 * key in arrays of their own, so this serves as every map and set. */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H

#include "base/text.h"

#define INTERN_NONE UINT32_MAX

/* Starts zeroed. Keys are copied. */
typedef struct {
  buffer bytes, ends;
  uint64_t *slots; /* the hash's high half, then the number plus one */
  uint32_t count, slot_count;
} intern_table;

uint64_t hash_bytes(text bytes);
/* The key's number, new or old; INTERN_NONE if memory ran out. */
uint32_t intern(intern_table *table, text key);
/* A new number, for a key that is not looked for now and will not be found later. */
uint32_t intern_append(intern_table *table, text key);
uint32_t intern_find(const intern_table *table, text key);
/* Valid until the next intern(). */
static inline text intern_key(const intern_table *table, uint32_t number) {
  const uint32_t *ends = (const uint32_t *)table->ends.at;
  uint32_t start = number ? ends[number - 1] : 0;
  return (text){buffer_view(&table->bytes).at + start, ends[number] - start};
}
void intern_clear(intern_table *table);
void intern_free(intern_table *table);

#endif
