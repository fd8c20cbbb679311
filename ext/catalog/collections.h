/* What a comprehension of a trace or session filter can loop over. */
#ifndef CATALOG_COLLECTIONS_H
#define CATALOG_COLLECTIONS_H

#include "catalog/fields.h"

typedef enum {
  ELEMENT_NONE,
  ELEMENT_SPAN,
  ELEMENT_TRACE,
  ELEMENT_ANNOTATION,
  ELEMENT_COST_DETAIL
} element_kind;

typedef struct {
  grain grain;
  element_kind owner; /* ELEMENT_NONE for a collection of the filtered row itself */
  const char *name;
  element_kind element;
  const char *rows; /* "tables WHERE ...", with $ for the element's alias and ^ for its owner's */
} collection;

/* Ends with a row that has no name. */
extern const collection COLLECTIONS[];

const collection *collection_named(grain g, element_kind owner, const char *name);
/* The names of an element's fields, with spaces between. */
const char *element_field_names(grain g, element_kind element);
const field *element_field(grain g, element_kind element, const char *name);

#endif
