/* Policies. One that parses must also serve the schema text and a statement. */
#include "catalog/policy.h"
#include "fuzz.h"

static void use_policy(arena *a, text input) {
  fuzz_ask(fuzz_reader(), a, "SELECT safe_sql_schema('{\"policy\":' || ?1 || '}')", input);
  const char *reply =
      fuzz_ask(fuzz_reader(), a,
               "SELECT safe_sql('SELECT * FROM t', NULL, '{\"policy\":' || ?1 || '}')", input);
  CHECK(reply && json_is_valid(text_of(reply)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  text input = {(const char *)bytes, size};
  error e = {};
  arena a = {.error = &e};
  if (policy_parse(&a, input, nullptr)) use_policy(&a, input);
  arena_free(&a);
  return 0;
}
