/* Round trips and edge cases of numbers, timestamps, JSON and folding. */
#include <math.h>
#include <time.h>

#include "base/base64.h"
#include "base/intern.h"
#include "base/json_path.h"
#include "base/number.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "check.h"

static buffer out;

static bool wrote(const char *expected) {
  bool same = text_is(buffer_view(&out), expected);
  if (!same) fprintf(stderr, "wrote %s\n", buffer_terminate(&out));
  out.size = 0;
  return same;
}

static void test_numbers(uint64_t seed) {
  static const struct {
    double number;
    const char *spelling;
  } REALS[] = {{1, "1.0"},
               {0, "0.0"},
               {-0.25, "-0.25"},
               {1e-7, "1e-7"},
               {1234.567, "1234.567"},
               {1e20, "1e20"},
               {0.0001, "0.0001"},
               {0.1 + 0.2, "0.30000000000000004"},
               {1e15, "1000000000000000.0"}};
  for (size_t i = 0; i < COUNT_OF(REALS); i++) {
    number_write_real(&out, REALS[i].number);
    CHECK(wrote(REALS[i].spelling));
  }
  for (int i = 0; i < 20000; i++, out.size = 0) {
    uint64_t bits = next_random(&seed);
    double number = (double)(bits % 100000000) / 1000, read;
    if (i % 2) memcpy(&number, &bits, sizeof number);
    if (!isfinite(number)) continue;
    number_write_real(&out, number);
    CHECK(number_parse_real(buffer_view(&out), &read) && read == number);
    CHECK(strtod(buffer_terminate(&out), nullptr) == number);
  }
  int64_t integer;
  CHECK(number_parse_integer(TEXT("-9223372036854775808"), &integer) && integer == INT64_MIN);
  CHECK(!number_parse_integer(TEXT("9223372036854775808"), &integer));
}

static void test_timestamps(uint64_t seed) {
  for (int i = 0; i < 20000; i++) {
    int64_t micros = (int64_t)(next_random(&seed) % 250000000000000000u), read;
    char ours[TIMESTAMP_SIZE + 1], theirs[32];
    time_t seconds = micros / MICROS_PER_SECOND;
    strftime(theirs, sizeof theirs, "%Y-%m-%d %H:%M:%S", gmtime(&seconds));
    timestamp_format(micros, ours);
    CHECK(strncmp(ours, theirs, TIMESTAMP_WHOLE_SIZE) == 0);
    CHECK(timestamp_parse(text_of(ours), &read, nullptr) && read == micros);
  }
  int64_t micros;
  CHECK(timestamp_parse(TEXT("1970-01-01T05:30+05:30"), &micros, nullptr) && micros == 0);
  CHECK(timestamp_parse(TEXT("19700101T000001Z"), &micros, nullptr) && micros == MICROS_PER_SECOND);
  CHECK(!timestamp_parse(TEXT("2026-02-29"), &micros, nullptr));
}

static void test_json(uint64_t seed) {
  for (int i = 0; i < 5000; i++, out.size = 0) {
    char plain[300];
    size_t size = next_random(&seed) % sizeof plain;
    /* Some strings are dense with escapes, and in others they are far apart. */
    for (size_t k = 0; k < size; k++)
      plain[k] =
          next_random(&seed) % (1 + i % 3 * 40) ? 'a' : "a\\\\\"\n\0{]"[next_random(&seed) % 8];
    buffer_string(&out, "{\"a\":[");
    json_write_string(&out, (text){plain, size});
    buffer_string(&out, "],\"b\":{\"c\":7}}");
    CHECK(json_is_valid(buffer_view(&out)) && !json_is_valid((text){out.at, out.size - 1}));
    CHECK(text_is(json_find_dotted(buffer_view(&out), "b.c"), "7"));
    json_items items = json_items_of(json_member(buffer_view(&out), "a"));
    CHECK(json_next(&items) && json_string_equals(items.value, (text){plain, size}));
  }
  json_unescape(&out, TEXT("\"\\ud83d\\ude00\\ud83d\\u00e9\""));
  CHECK(wrote("😀\xEF\xBF\xBDé"));
}

static void test_text(void) {
  unicode_fold(&out, TEXT("ÉΣςµßẞİK"));
  CHECK(wrote("éσσμßßİk"));
  CHECK(unicode_write_line(&out, TEXT("a\x1b[2J会話"), 11) == 11 && wrote("a\\x1b[2J会…"));
  buffer_base64(&out, TEXT("Span:42"));
  CHECK(wrote("U3Bhbjo0Mg=="));
  CHECK(buffer_unbase64(&out, TEXT("U3Bhbjo0Mg==")) && wrote("Span:42"));
  intern_table table = {};
  for (uint32_t i = 0; i < 2000; i++) {
    uint32_t key = i % 1000;
    CHECK(intern(&table, (text){(const char *)&key, sizeof key}) == key);
  }
  CHECK(intern_find(&table, TEXT("absent")) == INTERN_NONE);
  intern_free(&table);
}

int main(void) {
  test_numbers(1);
  test_timestamps(2);
  test_json(3);
  test_text();
  buffer_free(&out);
  return 0;
}
