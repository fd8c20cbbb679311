/* JSON paths. The path is the first line, and the rest is a document to find it in. */
#include "base/json_path.h"
#include "fuzz.h"

static void use_path(arena *a, json_path path, text document) {
  json_path again;
  buffer out = {};
  json_path_write(&out, path);
  CHECK(json_path_parse(a, arena_adopt(a, &out), &again) && again.count == path.count);
  text found = json_find(document, path);
  CHECK(!found.at || !json_is_valid(document) || json_is_valid(found));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const char *input = (const char *)bytes, *line_end = memchr(input, '\n', size);
  text spelling = {input, line_end ? (size_t)(line_end - input) : size};
  error e = {};
  arena a = {.error = &e};
  json_path path;
  if (json_path_parse(&a, spelling, &path))
    use_path(&a, path, (text){input + spelling.size, size - spelling.size});
  arena_free(&a);
  return 0;
}
