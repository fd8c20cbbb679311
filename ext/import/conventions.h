/* What the conversions from other conventions into OpenInference's attributes share. None
 * replaces an attribute that the span has. */
#ifndef IMPORT_CONVENTIONS_H
#define IMPORT_CONVENTIONS_H

#include "import/attributes.h"

/* Gives the key `to` the first of the space-separated keys `from` that has a value. */
typedef struct {
  const char *to, *from;
} renaming;

/* `to` is below `prefix`, which is empty or ends in a dot; `from` is below `source`. */
void conventions_rename(attribute_tree *tree, const char *prefix, attribute *source,
                        const renaming *list, size_t count);
#define RENAME(tree, prefix, source, ...)                                                          \
  conventions_rename(tree, prefix, source, (const renaming[]){__VA_ARGS__},                        \
                     COUNT_OF(((const renaming[]){__VA_ARGS__})))

/* Offers `json` under the key that SQLite's printf makes. */
#define OFFER(tree, json, ...)                                                                     \
  attributes_offer(                                                                                \
      tree, is_given(json) ? arena_format(&(tree)->work->memory, __VA_ARGS__) : nullptr, json)

/* `kind` may be NULL. */
void conventions_offer_kind(attribute_tree *tree, const char *kind);
bool conventions_kind_is(attribute_tree *tree, const char *kind);
/* Sets `side`.value and its media type. `side` is "input" or "output". */
void conventions_offer_value(attribute_tree *tree, const char *side, text json);
/* Sets llm.provider and llm.system. */
void conventions_offer_vendor(attribute_tree *tree, text name);
void conventions_offer_total_tokens(attribute_tree *tree);
/* The attributes below `node`, but for the part named `left_out`, as a string of JSON. */
text conventions_settings(attribute_tree *tree, attribute *node, const char *left_out);

/* Sets llm.`side`_messages from a list of messages, or a string of one. Each has a role, and
 * `parts` or `content`. `system` is a list of parts, or text, that goes first. */
void conventions_offer_messages(attribute_tree *tree, const char *side, text system, text messages);
/* Sets tool call `number` of the message at `prefix` from an object in either convention. */
void conventions_offer_tool_call(attribute_tree *tree, const char *prefix, int number, text call);
void conventions_offer_tools(attribute_tree *tree, text definitions);

#endif
