#include "base/census.h"

#include "base/bytes.h"

/* A path's key in the table is its parent's number, its depth, and its last step. */
enum { HEADER_SIZE = 5 };
#define ROOT UINT32_MAX

static uint32_t parent_of(text key) {
  return (uint32_t)bytes_at(key.at, 4);
}
static int depth_of(text key) {
  /* NOLINTNEXTLINE(*ArrayBound): every key has a header */
  return key.at[4];
}

/* Gives the number of the path whose key is in `c->key`; INTERN_NONE if there is no room for it. */
static uint32_t find_or_add(census *c) {
  /* No path may be left without its entry. */
  if ((c->failed |= c->key.failed || !buffer_reserve(&c->entries, sizeof(census_entry))))
    return INTERN_NONE;
  text key = buffer_view(&c->key);
  uint32_t known = c->paths.count;
  uint32_t path = known < c->most_paths ? intern(&c->paths, key) : intern_find(&c->paths, key);
  if (path == INTERN_NONE) *(known < c->most_paths ? &c->failed : &c->is_incomplete) = true;
  if (path != known) return path;
  buffer_add(&c->entries, &(census_entry){.successor = INTERN_NONE}, sizeof(census_entry));
  return path;
}

static void start_key(census *c, uint32_t parent, int depth) {
  c->key.size = 0;
  bytes_put(&c->key, (uint64_t)depth << 32 | parent, HEADER_SIZE);
}

static void count(census_entry *entry, int64_t documents, uint32_t types, text example) {
  if (!entry->count && documents) {
    example = text_prefix(example, CENSUS_EXAMPLE_SIZE);
    memcpy(entry->example, example.at, example.size);
    entry->example_size = (uint32_t)example.size;
  }
  entry->count += documents;
  entry->types |= types;
}

/* Documents mostly list their keys in the same order, so the path that last came next is tried
 * first. */
static uint32_t find_member(census *c, uint32_t parent, int depth, text quoted) {
  text written = {quoted.at + 1, quoted.size - 2};
  uint32_t before = c->last_path,
           path = before < c->paths.count ? census_entry_of(c, before)->successor : INTERN_NONE;
  text guess = path < c->paths.count ? intern_key(&c->paths, path) : NO_TEXT;
  if (guess.at && parent_of(guess) == parent &&
      text_equal((text){guess.at + HEADER_SIZE, guess.size - HEADER_SIZE}, written))
    return c->last_path = path;
  start_key(c, parent, depth);
  json_unescape(&c->key, quoted);
  bool has_escape = c->key.size != HEADER_SIZE + written.size;
  c->met_escape |= has_escape;
  path = find_or_add(c);
  if (before < c->paths.count && !has_escape && !c->failed)
    census_entry_of(c, before)->successor = path;
  return c->last_path = path;
}

/* `object` runs to the end of the document. Gives where the object ends, or NULL. */
static const char *add_members(census *c, text object, uint32_t parent, int depth) {
  json_items members = json_items_of(object);
  while (members.is_object && json_next_unmeasured(&members)) {
    uint32_t path = find_member(c, parent, depth, members.key);
    json_type type = json_type_of(members.value);
    bool enters = type == JSON_OBJECT && path != INTERN_NONE && depth < CENSUS_DEPTH;
    const char *end = enters ? add_members(c, members.value, path, depth + 1)
                             : json_skip(members.value.at, members.end);
    if (!end || c->failed) return nullptr;
    json_items_resume(&members, end);
    if (path == INTERN_NONE) continue;
    text json = {members.value.at, (size_t)(end - members.value.at)};
    count(census_entry_of(c, path), type != JSON_NULL, 1u << type, json);
    if (c->visit) c->visit(c, path, json);
  }
  return members.is_object && members.at < members.end && *members.at == '}' ? members.at + 1
                                                                             : nullptr;
}

void census_add(census *c, text document) {
  add_members(c, document, ROOT, 1);
}

json_path census_path(const census *c, uint32_t path, json_step steps[CENSUS_DEPTH]) {
  json_path found = {steps, depth_of(intern_key(&c->paths, path))};
  for (int i = found.count; i--;) {
    text key = intern_key(&c->paths, path);
    steps[i] = (json_step){.key = {key.at + HEADER_SIZE, key.size - HEADER_SIZE}};
    path = parent_of(key);
  }
  return found;
}

void census_write(const census *c, buffer *out) {
  for (uint32_t path = 0; path < c->paths.count; path++) {
    const census_entry *entry = census_entry_of(c, path);
    bytes_put_text(out, intern_key(&c->paths, path));
    bytes_put(out, (uint64_t)entry->count, 4);
    bytes_put(out, entry->types, 1);
    bytes_put_text(out, (text){entry->example, entry->example_size});
  }
}

bool census_merge(census *c, text written) {
  byte_reader in = {written, false};
  buffer renumbered = {};
  while (in.rest.size && !in.overran && !c->failed) {
    text key = bytes_get_text(&in);
    int64_t documents = (int64_t)bytes_get(&in, 4);
    uint32_t types = (uint32_t)bytes_get(&in, 1);
    text example = bytes_get_text(&in);
    uint32_t parent = key.size >= HEADER_SIZE ? parent_of(key) : 0;
    if ((in.overran |= key.size < HEADER_SIZE || (parent != ROOT && parent >= renumbered.size / 4)))
      break;
    uint32_t own_parent =
        parent == ROOT ? ROOT : (uint32_t)bytes_at(renumbered.at + 4 * (size_t)parent, 4);
    bool is_dropped = parent != ROOT && own_parent == INTERN_NONE;
    int depth = own_parent == ROOT ? 1 : depth_of(intern_key(&c->paths, own_parent)) + 1;
    if ((in.overran |= depth > CENSUS_DEPTH)) break;
    start_key(c, own_parent, depth);
    buffer_add(&c->key, key.at + HEADER_SIZE, key.size - HEADER_SIZE);
    uint32_t path = is_dropped ? INTERN_NONE : find_or_add(c);
    if (path != INTERN_NONE) count(census_entry_of(c, path), documents, types, example);
    bytes_put(&renumbered, path, 4);
    c->failed |= renumbered.failed;
  }
  buffer_free(&renumbered);
  return !in.overran;
}

void census_free(census *c) {
  intern_free(&c->paths);
  buffer_free(&c->entries);
  buffer_free(&c->key);
}
