/* Where a span keeps an attribute, and its exception. */
#ifndef CATALOG_ATTRIBUTES_H
#define CATALOG_ATTRIBUTES_H

#include "base/arena.h"
#include "base/connection.h"
#include "base/json.h"

/* The paths of Phoenix's two expression indexes, which only these spellings reach. */
#define SESSION_ID_PATH "$.\"session\".\"id\""
#define USER_ID_PATH "$.\"user\".\"id\""

static inline bool is_indexed_path(text spelling) {
  return text_is(spelling, SESSION_ID_PATH) || text_is(spelling, USER_ID_PATH);
}

/* A stored document as text; NO_TEXT for NULL. SQLite's binary JSONB is spelled out in the arena.
 */
text document_text(connection *c, arena *a, sqlite3_value *stored);
/* The JSON at a dotted key, whether that was stored nested or flat; NO_TEXT for none or null. */
text attribute_json(text attributes, const char *dotted);
/* The same among the attributes of the first exception event. */
text exception_json(text events, const char *dotted);

#endif
