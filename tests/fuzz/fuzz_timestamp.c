/* Timestamps. One that parses must survive a trip through the stored spelling. */
#include "base/timestamp.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  int64_t micros, again;
  char stored[TIMESTAMP_SIZE + 1];
  if (!timestamp_parse_relative((text){(const char *)bytes, size}, &micros)) return 0;
  CHECK(timestamp_in_range(micros));
  timestamp_format(micros, stored);
  CHECK(timestamp_parse_stored(text_of(stored), &again) && again == micros);
  return 0;
}
