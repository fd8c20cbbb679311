/* Filters: the first byte picks the grain. The table and the scalar must agree. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const char *const GRAINS[][2] = {
      {"span", "spans"}, {"trace", "traces"}, {"session", "project_sessions"}};
  if (!size) return 0;
  const char *grain = GRAINS[bytes[0] % 3][0], *table = GRAINS[bytes[0] % 3][1];
  text filter = {(const char *)bytes + 1, size - 1};
  error e = {};
  arena a = {.error = &e};
  connection *c = fuzz_reader();
  const char *report =
      fuzz_ask(c, &a, arena_format(&a, "SELECT span_filter_check(?1, %Q)", grain), filter);
  CHECK(report && json_is_valid(text_of(report)));
  if (text_is(json_member(text_of(report), "ok"), "true")) {
    const char *listed = fuzz_ask(
        c, &a, arena_format(&a, "SELECT total(id) FROM %s_filter(?1) WHERE +id < 40", grain),
        filter);
    const char *tested =
        fuzz_ask(c, &a,
                 arena_format(&a, "SELECT total(id) FROM %s WHERE id < 40 AND %s_filter(?1, id)",
                              table, grain),
                 filter);
    CHECK(!listed || !tested || strcmp(listed, tested) == 0);
  }
  arena_free(&a);
  return 0;
}
