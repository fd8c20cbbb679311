/* The small parsers. Every input is read as a policy, a JSON path, a document and a timestamp. */
#include "base/json_path.h"
#include "base/timestamp.h"
#include "catalog/policy.h"
#include "fuzz.h"

static void read_policy(arena *a, text input) {
  if (!policy_parse(a, input, NULL)) return;
  fuzz_ask(fuzz_reader(), a, "SELECT safe_sql_schema('{\"policy\":' || ?1 || '}')", input);
  const char *reply =
      fuzz_ask(fuzz_reader(), a,
               "SELECT safe_sql('SELECT * FROM t', NULL, '{\"policy\":' || ?1 || '}')", input);
  CHECK(reply && json_is_valid(text_of(reply)));
}

/* The path is the first line, and the rest is a document to find it in. */
static void read_path(arena *a, text input) {
  const char *line_end = memchr(input.at, '\n', input.size);
  text spelling = {input.at, line_end ? (size_t)(line_end - input.at) : input.size};
  text document = {input.at + spelling.size, input.size - spelling.size};
  json_path path, again;
  if (!json_path_parse(a, spelling, &path)) return;
  buffer out = {0};
  json_path_write(&out, path);
  CHECK(json_path_parse(a, arena_adopt(a, &out), &again) && again.count == path.count);
  text found = json_find(document, path);
  CHECK(!found.at || !json_is_valid(document) || json_is_valid(found));
}

static void read_timestamp(text input) {
  int64_t micros, again;
  char stored[TIMESTAMP_SIZE + 1];
  if (!timestamp_parse_relative(input, &micros)) return;
  CHECK(timestamp_in_range(micros));
  timestamp_format(micros, stored);
  CHECK(timestamp_parse_stored(text_of(stored), &again) && again == micros);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  text input = {(const char *)bytes, size};
  error e = {0};
  arena a = {.error = &e};
  read_timestamp(input);
  read_path(&a, input);
  read_policy(&a, input);
  arena_free(&a);
  return 0;
}
