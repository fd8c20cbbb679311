/* The index's stored bytes, after two that give the row count: whatever decodes is safe to use. */
#include "base/bytes.h"
#include "fuzz.h"
#include "index/store.h"

static void use_vector(arena *a, const vector *v, int rows, text needle) {
  uint8_t *mask = memset(arena_take(a, (size_t)rows), 1, (size_t)rows);
  for (int64_t step = 0; step <= 60000000; step += 60000000) {
    const vector *codes = vector_to_codes(a, v, mask, rows, step);
    for (int row = 0; row < rows; row++) CHECK(codes->codes[row] < codes->entry_count);
    vector_narrow(a, codes, rows);
  }
  buffer out = {};
  vector_encode(&out, v, rows, a);
  const vector *again = vector_decode(a, buffer_view(&out), rows);
  buffer_free(&out);
  for (int row = 0; again && row < rows; row++)
    CHECK(value_compare(vector_at(a, v, row), vector_at(a, again, row)) == 0);
  if (v->form != FORM_WORDS) return;
  const vector *filled = words_fill_nulls(a, v, rows);
  if (filled) words_restrict(a, filled, needle, FOLD_NONE, true, mask, rows);
  words_restrict(a, v, needle, FOLD_ASCII, false, mask, rows);
  words_restrict(a, v, TEXT("e a"), FOLD_UNICODE, true, mask, rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  byte_reader in = {{(const char *)bytes, size}, false};
  int rows = 1 + (int)(bytes_get(&in, 2) % CHUNK_ROWS);
  error e = {};
  arena a = {.error = &e};
  const vector *v = vector_decode(&a, in.rest, rows);
  if (v) use_vector(&a, v, rows, text_prefix((text){in.rest.at + size / 2, size / 4}, 6));
  /* A directory ends in its own hash, which a fuzzer would never guess. */
  buffer sealed = {};
  buffer_text(&sealed, in.rest);
  bytes_put(&sealed, hash_bytes(in.rest), 8);
  chunk directory;
  if (directory_read(&a, arena_adopt(&a, &sealed), &directory))
    chunk_column_named(&directory, TEXT("name"));
  census paths = {.most_paths = 64};
  json_step steps[CENSUS_DEPTH];
  if (census_merge(&paths, in.rest) && census_merge(&paths, in.rest))
    for (uint32_t i = 0; i < paths.paths.count; i++)
      path_column_name(&a, "attributes", census_path(&paths, i, steps));
  census_free(&paths);
  arena_free(&a);
  return 0;
}
