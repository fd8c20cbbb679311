/* Reads what OpenInference keeps in a span's attributes. */
#ifndef TREE_ATTRIBUTES_H
#define TREE_ATTRIBUTES_H

#include "catalog/attributes.h"

/* attribute_json(), at the first of some space-separated keys that has a value. */
text attribute_among(text attributes, const char *keys);

/* Each is NaN when the span does not report it. */
typedef struct {
  double prompt, completion, total;
} usage;

usage attribute_tokens(text attributes);
/* Wherever that could find a count, and then NULL. */
extern const char *const TOKEN_PATHS[];
double attribute_cost(text attributes);

#endif
