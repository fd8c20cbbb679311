#include "import/attributes.h"

#include <stdlib.h>

#include "base/json_path.h"

/* Up to this many children are searched in turn; later ones are found by hash. */
enum { FEW_CHILDREN = 24 };

void attributes_clear(attribute_tree *tree, bool is_flat) {
  tree->is_flat = is_flat;
  tree->root = (attribute){};
  if (tree->crowded.count) intern_clear(&tree->crowded);
  tree->crowded_nodes.size = 0;
}

void attributes_free(attribute_tree *tree) {
  intern_free(&tree->crowded);
  buffer_free(&tree->crowded_nodes);
  buffer_free(&tree->key);
}

static inline bool has_part(const attribute *node, text part) {
  return node->part.size == part.size &&
         (!part.size || (node->part.at[0] == part.at[0] && text_equal(node->part, part)));
}

static attribute *add_child(attribute_tree *tree, attribute *parent, text part) {
  attribute *child = arena_take(&tree->work->memory, sizeof *child);
  if (!child) return nullptr;
  *child = (attribute){.part = part, .parent = parent};
  *(parent->last ? &parent->last->next : &parent->first) = child;
  parent->child_count++;
  return parent->last = child;
}

static attribute *crowded_child(attribute_tree *tree, attribute *parent, text part) {
  tree->key.size = 0;
  buffer_add(&tree->key, &parent, sizeof parent);
  buffer_text(&tree->key, part);
  uint32_t known = tree->crowded.count;
  bool has_room = !tree->key.failed && buffer_reserve(&tree->crowded_nodes, sizeof parent);
  uint32_t number = has_room ? intern(&tree->crowded, buffer_view(&tree->key)) : INTERN_NONE;
  if (number == INTERN_NONE) {
    error_no_memory(tree->work->memory.error);
    return nullptr;
  }
  if (number < known) return ((attribute **)tree->crowded_nodes.at)[number];
  attribute *child = add_child(tree, parent, part);
  buffer_add(&tree->crowded_nodes, &child, sizeof child);
  return child;
}

static attribute *child_of(attribute_tree *tree, attribute *parent, text part) {
  attribute *child = parent->first;
  for (int i = 0; child && i < FEW_CHILDREN; i++, child = child->next)
    if (has_part(child, part)) return child;
  return parent->child_count < FEW_CHILDREN ? add_child(tree, parent, part)
                                            : crowded_child(tree, parent, part);
}

static bool is_index(text part) {
  for (size_t i = 0; i < part.size; i++)
    if (!is_digit(part.at[i])) return false;
  return part.size > 0;
}

static attribute *reach(attribute_tree *tree, text key) {
  attribute *node = &tree->root;
  for (int depth = 1; node && key.size && !tree->is_flat; depth++) {
    const char *dot = depth < DEEPEST_NESTING ? memchr(key.at, '.', key.size) : nullptr;
    text part = {key.at, dot ? (size_t)(dot - key.at) : key.size};
    size_t taken = part.size + (dot != nullptr);
    key = (text){key.at + taken, key.size - taken};
    if (part.size && (is_space(part.at[0]) || is_space(part.at[part.size - 1])))
      part = text_trim(part);
    if (part.size > 1 && part.at[0] == '0' && is_index(part))
      while (part.size > 1 && part.at[0] == '0') part.at++, part.size--;
    if (part.size) node = child_of(tree, node, part);
  }
  return node == &tree->root ? child_of(tree, node, key) : node;
}

static void assign(attribute *node, text json) {
  if (!node) return;
  int change = is_given(json) - (node->value.at != nullptr);
  node->value = is_given(json) ? json : NO_TEXT;
  for (; node; node = node->parent) node->values_within += (uint32_t)change;
}

static inline bool ends_with(text whole, text end) {
  return whole.size >= end.size && memcmp(whole.at + whole.size - end.size, end.at, end.size) == 0;
}

bool attributes_key_holds_json(text key) {
  return ends_with(key, TEXT("metadata")) || ends_with(key, TEXT("tool.parameters")) ||
         ends_with(key, TEXT("llm.prompt_template.variables"));
}

void attributes_set(attribute_tree *tree, text key, text json) {
  if (!tree->is_flat && attributes_key_holds_json(key)) json = values_parsed(tree->work, json);
  assign(reach(tree, key), json);
}

void attributes_offer(attribute_tree *tree, const char *key, text json) {
  if (!key || !is_given(json)) return;
  attribute *node = reach(tree, text_of(key));
  if (!node || node->value.at) return;
  assign(node, attributes_key_holds_json(text_of(key)) ? values_parsed(tree->work, json) : json);
}

void attributes_set_members(attribute_tree *tree, text object) {
  for (json_items members = json_items_of(object); members.is_object && json_next(&members);)
    attributes_set(tree, values_plain(tree->work, members.key),
                   values_stored(tree->work, members.value));
}

static attribute *step_down(attribute *from, const char **key) {
  const char *start = *key, *end = start;
  while (*end && *end != '.') end++;
  *key = end + (*end == '.');
  attribute *child = from->first;
  while (child && !has_part(child, (text){start, (size_t)(end - start)})) child = child->next;
  return child && child->values_within ? child : nullptr;
}

attribute *attributes_find(attribute *from, const char *key) {
  while (from && *key) from = step_down(from, &key);
  return from;
}

text attributes_value(attribute *from, const char *key) {
  attribute *node = attributes_find(from, key);
  return node ? node->value : NO_TEXT;
}

static bool is_slot(const attribute *node) {
  return is_index(node->part) && node->values_within && !node->value.at;
}

static size_t count_slots(const attribute *node) {
  size_t count = 0;
  for (const attribute *child = node->first; child; child = child->next) count += is_slot(child);
  return count;
}

text attributes_nested(attribute_tree *tree, const char *path) {
  for (attribute *node = &tree->root; *path && (node = step_down(node, &path));) {
    if (node->value.at) return *path ? json_find_dotted(node->value, path) : node->value;
    if (count_slots(node)) break;
  }
  return NO_TEXT;
}

static int compare_slots(const void *a, const void *b) {
  text left = (*(attribute *const *)a)->part, right = (*(attribute *const *)b)->part;
  return left.size != right.size ? (left.size < right.size ? -1 : 1) : text_compare(left, right);
}

static void write_slots(attribute_tree *tree, attribute *node, size_t count, buffer *out) {
  attribute **slots = arena_take(&tree->work->memory, count * sizeof *slots);
  if (!slots) return;
  size_t filled = 0;
  for (attribute *child = node->first; child; child = child->next)
    if (is_slot(child)) slots[filled++] = child;
  if (filled > 1) qsort(slots, filled, sizeof *slots, compare_slots);
  for (size_t i = 0; i < filled; i++) {
    buffer_char(out, i ? ',' : '[');
    attributes_write(tree, slots[i], out);
  }
  buffer_char(out, ']');
}

static void join_parts(buffer *out, const attribute *node, const attribute *owner) {
  if (node->parent != owner) {
    join_parts(out, node->parent, owner);
    buffer_char(out, '.');
  }
  buffer_text(out, node->part);
}

/* Writes a member of `owner`'s object and a comma. What lies below a value, or beside an array,
 * has nowhere to nest, and becomes further members with dotted keys. */
static void write_member(attribute_tree *tree, attribute *node, attribute *owner, buffer *out) {
  if (!node->values_within) return;
  text key = node->part;
  if (node->parent != owner) {
    join_parts(&tree->work->scratch, node, owner);
    key = values_keep(tree->work);
  }
  json_write_string(out, key);
  buffer_char(out, ':');
  size_t slots = node->value.at ? 0 : count_slots(node);
  if (node->value.at)
    buffer_text(out, node->value);
  else if (slots)
    write_slots(tree, node, slots, out);
  else
    attributes_write(tree, node, out);
  buffer_char(out, ',');
  if (!node->value.at && !slots) return;
  for (attribute *child = node->first; child; child = child->next)
    if (!slots || !is_slot(child)) write_member(tree, child, owner, out);
}

void attributes_write(attribute_tree *tree, attribute *from, buffer *out) {
  buffer_char(out, '{');
  size_t start = out->size;
  for (attribute *child = from->first; child; child = child->next)
    write_member(tree, child, from, out);
  if (out->size > start) out->size--;
  buffer_char(out, '}');
}
