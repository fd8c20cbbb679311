/* generate spans|annotations usual|agent COUNT SEED
 *
 * Prints invented OpenInference agent traces as OTLP JSON Lines, one trace a line, or the
 * annotations of those same traces. "usual" stores about 1.5 KB of attributes a span; in "agent",
 * 42% of spans are LLM calls of median 40 KB. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PICK(r, array) ((array)[below(r, COUNT_OF(array))])
#define SKEWED(r, array) ((array)[(int)(pow(uniform(r), 2) * COUNT_OF(array))])

enum { MOST_SPANS = 30, WORDS = 5000, WORD_SIZE = 24, DRAWS = 1 << 17, USERS = 4000 };
static const int64_t FIRST_SECOND = 1772323200; /* 2026-03-01 */

typedef uint64_t generator;

static uint64_t next(generator *r) {
  uint64_t z = *r += 0x9E3779B97F4A7C15u;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
  z = (z ^ z >> 27) * 0x94D049BB133111EBu;
  return z ^ z >> 31;
}

static generator branch(uint64_t seed, uint64_t number) {
  generator r = next(&seed) + number;
  return next(&r);
}

static double uniform(generator *r) {
  return (double)(next(r) >> 11) / (double)(UINT64_C(1) << 53);
}

static int below(generator *r, int count) {
  return (int)(next(r) % (uint64_t)count);
}

static double lognormal(generator *r, double median, double spread) {
  double radius = sqrt(-2 * log(1 - uniform(r)));
  return median * exp(spread * radius * cos(2 * M_PI * uniform(r)));
}

static char words[WORDS][WORD_SIZE];
static uint16_t zipf_draws[DRAWS];

static void make_vocabulary(void) {
  static const char *const COMMON[] = {
      "the",     "to",     "and",   "of",     "a",        "is",      "for",     "in",
      "you",     "that",   "with",  "please", "order",    "account", "can",     "my",
      "invoice", "search", "error", "ticket", "customer", "flight",  "payment", "status"};
  static const char *const FOREIGN[] = {"café", "Größe", "naïve", "заказ", "注文", "réservé"};
  static const char *const SYLLABLES[] = {"ba", "con", "de", "el",  "fi",  "gra", "hu", "in", "jo",
                                          "ka", "lo",  "me", "nor", "ost", "pre", "ra", "si", "tu"};
  double harmonic = 0, reached = 0;
  for (int i = 0; i < WORDS; i++) harmonic += 1.0 / (i + 1);
  for (int i = 0, draw = 0; i < WORDS; i++) {
    int size = 0;
    for (int left = i; left; left /= COUNT_OF(SYLLABLES))
      size += sprintf(words[i] + size, "%s", SYLLABLES[left % COUNT_OF(SYLLABLES)]);
    if (i < COUNT_OF(COMMON)) snprintf(words[i], WORD_SIZE, "%s", COMMON[i]);
    if (i % 150 == 149 && i / 150 < COUNT_OF(FOREIGN))
      snprintf(words[i], WORD_SIZE, "%s", FOREIGN[i / 150]);
    reached += DRAWS / harmonic / (i + 1);
    for (; draw < DRAWS && draw < reached; draw++) zipf_draws[draw] = (uint16_t)i;
  }
}

static void put(const char *string) {
  fputs_unlocked(string, stdout);
}

/* The inside of a JSON string. `rare` is a word to put somewhere in it, or NULL. */
static void put_prose(generator *r, int size, const char *rare) {
  int rare_at = below(r, size);
  for (int written = 0; written < size;) {
    uint64_t draw = next(r);
    const char *word = words[zipf_draws[draw % DRAWS]];
    if (written) put(draw >> 58 ? " " : ".\\n");
    put(word);
    written += (int)strlen(word) + 1;
    if (!rare || written <= rare_at) continue;
    printf(" %s", rare);
    rare = nullptr;
  }
}

typedef enum {
  LLM,
  TOOL,
  CHAIN,
  AGENT,
  RETRIEVER,
  EMBEDDING,
  RERANKER,
  GUARDRAIL,
  EVALUATOR,
  PROMPT,
  UNKNOWN
} span_kind;

static const struct {
  const char *name, *span_name;
  int percent; /* of the spans that are neither roots nor LLM calls */
  double median_ms;
} KINDS[] = {{"LLM", "ChatCompletion", 0, 1400}, {"TOOL", nullptr, 34, 220},
             {"CHAIN", "step", 24, 5},           {"AGENT", "agent.run", 5, 8},
             {"RETRIEVER", "retrieve", 12, 90},  {"EMBEDDING", "embed", 8, 45},
             {"RERANKER", "rerank", 4, 130},     {"GUARDRAIL", "check_policy", 4, 30},
             {"EVALUATOR", "evaluate", 3, 600},  {"PROMPT", "render_prompt", 3, 2},
             {"UNKNOWN", "HTTP POST", 3, 60}};

static const char *const TOOLS[] = {"web_search", "lookup_order", "run_sql",   "read_file",
                                    "calculator", "send_email",   "book_trip", "final_answer"};

typedef struct {
  uint64_t id;
  span_kind kind;
  int parent, depth;
  int64_t start, end; /* microseconds */
} span;

typedef struct {
  uint64_t id[2];
  int count, project, user;
  int64_t session; /* -1 for none */
  bool is_agent_shape;
  span spans[MOST_SPANS];
} trace;

static span_kind pick_kind(generator *r, bool is_agent_shape) {
  if (below(r, 1000) < (is_agent_shape ? 455 : 325)) return LLM;
  span_kind kind = TOOL;
  for (int left = below(r, 100); (left -= KINDS[kind].percent) >= 0;) kind++;
  return kind;
}

/* Times the subtree at `i`. A child now and then starts before the one before it has ended. */
static void schedule(generator *r, trace *t, int i, int64_t start) {
  span *s = &t->spans[i];
  int64_t own = 1 + (int64_t)(1000 * lognormal(r, KINDS[s->kind].median_ms, 0.8));
  int64_t previous_start = s->start = s->end = start;
  for (int child = i + 1; child < t->count; child++) {
    if (t->spans[child].parent != i) continue;
    previous_start = (below(r, 4) ? s->end : previous_start) + 50 + below(r, 3000);
    schedule(r, t, child, previous_start);
    if (t->spans[child].end > s->end) s->end = t->spans[child].end;
  }
  s->end += own;
}

static void plan_trace(trace *t, uint64_t seed, int64_t number, int64_t done, int64_t total) {
  generator r = branch(seed, (uint64_t)number);
  /* Up to eight neighbouring traces are the turns of one conversation. */
  int64_t group = number / 40 * 5 + below(&r, 5);
  generator conversation = branch(~seed, (uint64_t)group);
  int share = below(&conversation, 100);
  t->project = share < 55 ? 0 : share < 80 ? 1 : share < 94 ? 2 : 3;
  t->user = (int)(pow(uniform(&conversation), 2) * USERS);
  t->session = below(&r, 10) < 7 ? group : -1;
  t->id[0] = next(&r);
  t->id[1] = next(&r);
  t->count = 3 + (int)(pow(uniform(&r), 1.7) * (MOST_SPANS - 2));
  if (t->count > total - done) t->count = (int)(total - done);
  int parents[MOST_SPANS] = {}, parent_count = 1;
  t->spans[0] = (span){.id = next(&r), .kind = below(&r, 4) ? AGENT : CHAIN, .parent = -1};
  for (int i = 1; i < t->count; i++) {
    span *s = &t->spans[i];
    s->id = next(&r);
    s->kind = pick_kind(&r, t->is_agent_shape);
    s->parent = parents[below(&r, 2) ? parent_count - 1 : below(&r, parent_count)];
    s->depth = t->spans[s->parent].depth + 1;
    if ((s->kind == CHAIN || s->kind == AGENT) && s->depth < 5) parents[parent_count++] = i;
  }
  double second = 30 * 86400.0 * ((double)done + uniform(&r)) / (double)total;
  schedule(&r, t, 0, FIRST_SECOND * 1000000 + (int64_t)(second * 1e6));
}

/* Each attribute is followed by a comma; thread.id, which has none, closes the list. */
static void put_key(const char *format, int number) {
  put("{\"key\":\"");
  printf(format, number);
  put("\",\"value\":{");
}

static void put_string(const char *key, int number, const char *string) {
  put_key(key, number);
  printf("\"stringValue\":\"%s\"}},", string);
}

static void put_text(generator *r, const char *key, int number, int size, const char *rare) {
  put_key(key, number);
  put("\"stringValue\":\"");
  put_prose(r, size, rare);
  put("\"}},");
}

static void put_integer(const char *key, int integer) {
  put_key(key, 0);
  printf("\"intValue\":\"%d\"}},", integer);
}

static void put_real(const char *key, int number, double real) {
  put_key(key, number);
  printf("\"doubleValue\":%.10g}},", real);
}

static void put_llm(generator *r, const trace *t) {
  static const struct {
    const char *name;
    double input, output;
  } MODELS[] = {{"atlas-mini", 0.15, 0.6},  {"atlas-large", 2.5, 10}, {"borealis-7b", 0.05, 0.1},
                {"borealis-70b", 0.9, 0.9}, {"cirrus-fast", 0.8, 4},  {"cirrus-pro", 3, 15}};
  int model = (int)(pow(uniform(r), 2) * COUNT_OF(MODELS));
  int size = t->is_agent_shape ? (int)fmin(lognormal(r, 38000, 0.7), 1e6) : 250 + below(r, 400);
  int messages = t->is_agent_shape ? 2 + size / 3000 : 2 + below(r, 2);
  int prompt = t->is_agent_shape ? size / 4 : 1 + (int)lognormal(r, 900, 0.9);
  int completion = 1 + (int)lognormal(r, 160, 0.9);
  put_string("llm.model_name", 0, MODELS[model].name);
  put_string("llm.invocation_parameters", 0,
             "{\\\"temperature\\\": 0.2, \\\"max_tokens\\\": 1024}");
  for (int i = 0; i < messages; i++) {
    put_string("llm.input_messages.%d.message.role", i,
               !i      ? "system"
               : i % 2 ? "user"
                       : "assistant");
    put_text(r, "llm.input_messages.%d.message.content", i, size / messages, nullptr);
  }
  put_string("llm.output_messages.0.message.role", 0, "assistant");
  put_text(r, "llm.output_messages.0.message.content", 0, 100 + below(r, 200), nullptr);
  put_integer("llm.token_count.prompt", prompt);
  put_integer("llm.token_count.completion", completion);
  put_integer("llm.token_count.total", prompt + completion);
  double costs[2] = {prompt * MODELS[model].input / 1e6, completion * MODELS[model].output / 1e6};
  put_real("llm.cost.prompt", 0, costs[0]);
  put_real("llm.cost.completion", 0, costs[1]);
  put_real("llm.cost.total", 0, costs[0] + costs[1]);
}

static void put_documents(generator *r) {
  for (int i = 0, count = 2 + below(r, 4); i < count; i++) {
    char id[16];
    snprintf(id, sizeof id, "doc-%05d", below(r, 20000));
    put_string("retrieval.documents.%d.document.id", i, id);
    put_real("retrieval.documents.%d.document.score", i, (9500 - 900 * i - below(r, 800)) / 1e4);
    put_text(r, "retrieval.documents.%d.document.content", i, 150 + below(r, 200), nullptr);
  }
}

static void put_context(generator *r, const trace *t) {
  static const char *const TIERS[] = {"free", "pro", "enterprise"};
  static const char *const REGIONS[] = {"us-east", "eu-west", "us-west", "ap-south", "sa-east"};
  char line[160];
  snprintf(line, sizeof line, "session-%" PRId64, t->session);
  if (t->session >= 0) put_string("session.id", 0, line);
  snprintf(line, sizeof line, "user-%d", t->user);
  put_string("user.id", 0, line);
  generator user = branch(0, (uint64_t)t->user);
  const char *tier = SKEWED(&user, TIERS), *region = SKEWED(&user, REGIONS);
  snprintf(line, sizeof line,
           "{\\\"tier\\\": \\\"%s\\\", \\\"region\\\": \\\"%s\\\", \\\"attempt\\\": %d}", tier,
           region, 1 + (int)(pow(uniform(r), 4) * 5));
  put_string("metadata", 0, line);
}

static void put_particulars(generator *r, const trace *t, const span *s, const char *name) {
  if (s->kind == LLM) put_llm(r, t);
  if (s->kind == RETRIEVER) put_documents(r);
  if (s->kind == EMBEDDING) put_string("embedding.model_name", 0, "atlas-embed");
  if (s->kind != TOOL) return;
  put_string("tool.name", 0, name);
  put_text(r, "tool.description", 0, 80 + below(r, 120), nullptr);
}

static void put_attributes(generator *r, const trace *t, const span *s, const char *name) {
  /* Each instrumentation sets its attributes in an order of its own. */
  static const char *const ORDERS[] = {"cipok", "kicpo", "ipock", "ckiop", "pkioc"};
  for (const char *part = PICK(r, ORDERS); *part; part++) {
    if (*part == 'c') put_context(r, t);
    if (*part == 'p') put_particulars(r, t, s, name);
    if (*part == 'k' && s->kind != UNKNOWN)
      put_string("openinference.span.kind", 0, KINDS[s->kind].name);
    if (*part != 'i' && *part != 'o') continue;
    bool is_input = *part == 'i', is_refund = is_input && below(r, 50) == 0;
    put_text(r, is_input ? "input.value" : "output.value", 0, 100 + below(r, 290),
             is_refund ? "refund" : nullptr);
    put_string(is_input ? "input.mime_type" : "output.mime_type", 0, "text/plain");
  }
  printf("{\"key\":\"thread.id\",\"value\":{\"intValue\":\"%d\"}}", 1 + below(r, 16));
}

static void put_failure(generator *r, const span *s) {
  static const char *const FAILURES[][2] = {{"TimeoutError", "no reply within 30 s"},
                                            {"RateLimitError", "too many requests"},
                                            {"ValueError", "the arguments are not valid JSON"},
                                            {"ConnectionError", "connection reset by peer"},
                                            {"KeyError", "no such order"}};
  const char *const *failure = SKEWED(r, FAILURES);
  printf("\"events\":[{\"timeUnixNano\":\"%" PRId64 "000\",\"name\":\"exception\",\"attributes\":[",
         s->end);
  put_string("exception.type", 0, failure[0]);
  put_string("exception.message", 0, failure[1]);
  printf("{\"key\":\"exception.escaped\",\"value\":{\"boolValue\":false}}]}],"
         "\"status\":{\"code\":2,\"message\":\"%s: %s\"}}",
         failure[0], failure[1]);
}

static void put_span(generator *r, const trace *t, const span *s) {
  const char *name = s->kind == TOOL ? SKEWED(r, TOOLS) : KINDS[s->kind].span_name;
  printf("{\"traceId\":\"%016" PRIx64 "%016" PRIx64 "\",\"spanId\":\"%016" PRIx64 "\",", t->id[0],
         t->id[1], s->id);
  if (s->parent >= 0) printf("\"parentSpanId\":\"%016" PRIx64 "\",", t->spans[s->parent].id);
  printf("\"name\":\"%s\",\"kind\":1,\"startTimeUnixNano\":\"%" PRId64 "000\","
         "\"endTimeUnixNano\":\"%" PRId64 "000\",\"attributes\":[",
         name, s->start, s->end);
  put_attributes(r, t, s, name);
  put("],");
  if (below(r, 100) < (s->kind == TOOL ? 11 : 3))
    put_failure(r, s);
  else
    put(below(r, 5) ? "\"status\":{\"code\":1}}" : "\"status\":{}}");
}

static int by_end(const void *a, const void *b) {
  const span *left = a, *right = b;
  if (left->end != right->end) return left->end < right->end ? -1 : 1;
  return left->id < right->id ? -1 : 1;
}

static void put_trace(generator *r, const trace *t) {
  static const char *const PROJECTS[] = {"default", "support-agent", "research-agent", "evals"};
  span arrivals[MOST_SPANS];
  memcpy(arrivals, t->spans, sizeof arrivals);
  /* A span is exported when it ends, but some traces come from a store that lists parents first. */
  if (below(r, 10)) qsort(arrivals, (size_t)t->count, sizeof *arrivals, by_end);
  put("{\"resourceSpans\":[{\"resource\":{\"attributes\":[");
  put_string("service.name", 0, "assistant");
  put_key("openinference.project.name", 0);
  printf("\"stringValue\":\"%s\"}}]},\"scopeSpans\":[{\"scope\":{\"name\":\"openinference\","
         "\"version\":\"1.4.0\"},\"spans\":[",
         PROJECTS[t->project]);
  for (int i = 0; i < t->count; i++) {
    if (i) put(",");
    put_span(r, t, &arrivals[i]);
  }
  put("]}]}]}\n");
}

static void put_annotations(generator *r, const trace *t) {
  static const char *const CATEGORIES[] = {"Formatting Errors",     "Instruction Non-compliance",
                                           "Tool-related",          "Goal Deviation",
                                           "Tool Selection Errors", "Resource Abuse",
                                           "Language-only",         "Context Handling Failures"};
  static const char *const IMPACTS[] = {"HIGH", "MEDIUM", "LOW"};
  for (int i = 0; i < t->count; i++) {
    if (below(r, 10) == 0) {
      printf("{\"span_id\":\"%016" PRIx64 "\",\"name\":\"error\",\"annotator_kind\":\"LLM\","
             "\"result\":{\"label\":\"%s\",\"explanation\":\"",
             t->spans[i].id, SKEWED(r, CATEGORIES));
      put_prose(r, 60 + below(r, 120), nullptr);
      printf("\"},\"metadata\":{\"impact\":\"%s\"}}\n", PICK(r, IMPACTS));
    }
    if (below(r, 5)) continue;
    double score = sqrt(uniform(r));
    printf("{\"span_id\":\"%016" PRIx64 "\",\"name\":\"quality\",\"annotator_kind\":\"LLM\","
           "\"result\":{\"label\":\"%s\",\"score\":%.2f}}\n",
           t->spans[i].id, score < 0.5 ? "poor" : "good", score);
  }
  printf("{\"trace_id\":\"%016" PRIx64 "%016" PRIx64 "\",\"name\":\"reliability\","
         "\"annotator_kind\":\"LLM\",\"result\":{\"score\":%.1f}}\n",
         t->id[0], t->id[1], 1 + below(r, 9) / 2.0);
}

int main(int count, char **arguments) {
  bool is_spans = count == 5 && strcmp(arguments[1], "spans") == 0;
  trace t = {.is_agent_shape = count == 5 && strcmp(arguments[2], "agent") == 0};
  if (count != 5 || (!is_spans && strcmp(arguments[1], "annotations") != 0) ||
      (!t.is_agent_shape && strcmp(arguments[2], "usual") != 0)) {
    fputs("usage: generate spans|annotations usual|agent COUNT SEED\n", stderr);
    return 2;
  }
  int64_t total = strtoll(arguments[3], nullptr, 10);
  uint64_t seed = strtoull(arguments[4], nullptr, 10);
  static char output[1 << 16];
  setvbuf(stdout, output, _IOFBF, sizeof output);
  make_vocabulary();
  for (int64_t number = 0, done = 0; done < total; number++, done += t.count) {
    plan_trace(&t, seed, number, done, total);
    generator r = branch(t.id[0], is_spans);
    (is_spans ? put_trace : put_annotations)(&r, &t);
  }
  return fflush(stdout) != 0;
}
