/* Attributes, taken as flat dotted keys and written as nested JSON by Phoenix's rules. */
#ifndef IMPORT_ATTRIBUTES_H
#define IMPORT_ATTRIBUTES_H

#include "base/intern.h"
#include "import/values.h"

/* One part of a key. */
typedef struct attribute {
  text part, value; /* plain text, and stored JSON or NO_TEXT */
  struct attribute *parent, *first, *last, *next;
  uint32_t child_count, values_within;
} attribute;

/* Keys and values are borrowed until the next attributes_clear(). */
typedef struct {
  workspace *work;
  bool is_flat; /* keys stay whole, as an event's do */
  attribute root;
  intern_table crowded; /* the children of parts that have many */
  buffer crowded_nodes, key;
} attribute_tree;

void attributes_clear(attribute_tree *tree, bool is_flat);
void attributes_free(attribute_tree *tree);

/* The last value of a key wins, and null removes it. */
void attributes_set(attribute_tree *tree, text key, text json);
/* Sets the key unless it has a value. */
void attributes_offer(attribute_tree *tree, const char *key, text json);
/* Sets each member of a JSON object that is valid, but not yet in its stored form. */
void attributes_set_members(attribute_tree *tree, text object);
/* Whether the key's value is JSON of its own, to be parsed and never split. */
bool attributes_key_holds_json(text key);

/* The part at dotted keys below `from`, which may be NULL; NULL if there is none. */
attribute *attributes_find(attribute *from, const char *key);
text attributes_value(attribute *from, const char *key);
/* What json_extract() will find at that path, provided that it was given as one value. */
text attributes_nested(attribute_tree *tree, const char *path);

/* Appends the parts below `from` as an object. */
void attributes_write(attribute_tree *tree, attribute *from, buffer *out);

#endif
