/* A span's rows in span_costs and span_cost_details, from llm.cost.* or the user's prices. NaN
 * stands for an unknown amount here: it spreads through sums, and is stored as NULL. */
#include <math.h>

#include "import/job.h"

/* On each side, the first type is what remains of its tokens after the others. */
enum { SIDES = 2, TYPES = 4 };
static const struct {
  const char *name, *details, *types[TYPES];
} SIDE[SIDES] = {{"prompt", "prompt_details", {"input", "cache_read", "cache_write", "audio"}},
                 {"completion", "completion_details", {"output", "reasoning", "audio"}}};

typedef struct {
  bool is_known;
  int64_t id;
  double price[SIDES][TYPES]; /* of one token */
} model;

typedef struct {
  double tokens, cost;
} amount;

static const char PRICES_HINT[] =
    "Give the price of a million tokens, as in {\"my-model\": {\"input\": 2.5, \"output\": 10}}. "
    "The other types are cache_read, cache_write and reasoning.";

static bool check_model_prices(text name, text prices, error *e) {
  if (json_type_of(prices) != JSON_OBJECT)
    return error_set(e, SQLITE_ERROR, "the prices of %.*s are not an object", EXCERPT(name));
  for (json_items types = json_items_of(prices); json_next(&types);) {
    bool is_type = false;
    const char *known = "input output cache_read cache_write reasoning";
    for (text type; next_word(&known, &type);) is_type |= json_string_equals(types.key, type);
    double price;
    if (!is_type || !values_to_real(types.value, &price) || price < 0)
      return error_set(e, SQLITE_ERROR, "in the prices of %.*s, %.*s is not %s", EXCERPT(name),
                       EXCERPT(types.key), is_type ? "a price" : "a type of token");
  }
  return true;
}

bool costs_check_prices(text prices, error *e) {
  if (!prices.at) return true;
  json_items models = json_items_of(prices);
  if (!json_is_valid(prices) || !models.is_object)
    error_set(e, SQLITE_ERROR, "the prices are not a valid JSON object");
  while (!failed(e) && json_next(&models)) check_model_prices(models.key, models.value, e);
  return !failed(e) || error_hint(e, "%s", PRICES_HINT);
}

static double number_or_nan(text json) {
  double number;
  return values_to_real(json, &number) ? number : NAN;
}

/* The entry with this name, else the longest that ends in * and begins as the name does. */
static text find_prices(importer *job, text name) {
  text best = NO_TEXT;
  size_t longest = 0;
  for (json_items models = json_items_of(job->options.prices); json_next(&models);) {
    text key = values_plain(&job->work, models.key);
    if (text_equal(key, name)) return models.value;
    if (key.size <= longest || key.at[key.size - 1] != '*' || key.size > name.size + 1) continue;
    if (memcmp(key.at, name.at, key.size - 1) != 0) continue;
    best = models.value;
    longest = key.size;
  }
  return best;
}

static void describe_model(importer *job, text name, model *m) {
  m->is_known = true;
  text prices = name.size ? find_prices(job, name) : NO_TEXT;
  for (int side = 0; side < SIDES; side++)
    for (int type = 0; type < TYPES && SIDE[side].types[type]; type++) {
      double price = number_or_nan(json_member(prices, SIDE[side].types[type])) / 1e6;
      m->price[side][type] = isnan(price) && type ? m->price[side][0] : price;
    }
  if (!name.size) return;
  m->id = store_id(job, FIND_MODEL,
                   "SELECT id FROM main.generative_models WHERE name = ? AND deleted_at IS NULL "
                   "ORDER BY is_built_in",
                   VALUES(text_value(name)));
  /* Phoenix would price its own spans by a model that we added. */
  if (m->id || job->layout.is_phoenix) return;
  text provider = values_plain(&job->work, attributes_nested(&job->attributes, "llm.provider"));
  m->id = store_id(job, ADD_MODEL,
                   "INSERT INTO main.generative_models (name, provider, name_pattern, is_built_in) "
                   "VALUES (?1, coalesce(?2, ''), ?1, 0)",
                   VALUES(text_value(name), text_value(provider)));
}

/* Fills `details`, in which an absent type has no tokens, and gives the whole side. */
static amount price_side(attribute *llm, int side, const model *m, amount details[TYPES]) {
  attribute *counts = attributes_find(llm, "token_count"), *costs = attributes_find(llm, "cost");
  amount whole = {number_or_nan(attributes_value(counts, SIDE[side].name)),
                  number_or_nan(attributes_value(costs, SIDE[side].name))};
  counts = attributes_find(counts, SIDE[side].details);
  costs = attributes_find(costs, SIDE[side].details);
  amount others = {0, 0};
  for (int type = TYPES; type--;) {
    const char *name = SIDE[side].types[type];
    double tokens = !name  ? NAN
                    : type ? number_or_nan(attributes_value(counts, name))
                           : whole.tokens - fmin(others.tokens, whole.tokens);
    details[type] = (amount){tokens, name ? number_or_nan(attributes_value(costs, name)) : NAN};
    if (type && !(tokens > 0)) continue;
    if (isnan(details[type].cost) && isnan(whole.cost))
      details[type].cost = tokens * m->price[side][type];
    else if (isnan(details[type].cost) && !type)
      details[type].cost = whole.cost - others.cost;
    others.tokens += tokens;
    others.cost += details[type].cost;
  }
  if (isnan(whole.cost)) whole.cost = others.cost;
  return whole;
}

static value known(double number) {
  return isfinite(number) ? real_value(number) : NULL_VALUE;
}

/* A side that has neither tokens nor a cost is no part of the total. */
static amount total_of(const amount sides[SIDES], attribute *llm) {
  amount total = {NAN, NAN};
  bool is_first = true;
  for (int side = 0; side < SIDES; side++) {
    if (!isnan(sides[side].tokens))
      total.tokens = sides[side].tokens + (isnan(total.tokens) ? 0 : total.tokens);
    if (!(sides[side].tokens > 0) && isnan(sides[side].cost)) continue;
    total.cost = sides[side].cost + (is_first ? 0 : total.cost);
    is_first = false;
  }
  double stated = number_or_nan(attributes_value(llm, "cost.total"));
  if (!isnan(stated)) total.cost = stated;
  if (isnan(total.tokens)) total.tokens = number_or_nan(attributes_value(llm, "token_count.total"));
  return total;
}

void costs_add(importer *job, const char *kind, int64_t span, int64_t trace, value start) {
  attribute *llm = attributes_find(&job->attributes.root, "llm");
  /* An agent or a chain repeats what was spent below it. */
  if (!llm || word_in(kind, "AGENT CHAIN")) return;
  bool is_embedding = strcmp(kind, "EMBEDDING") == 0;
  text name = attributes_nested(&job->attributes, "llm.model_name");
  if (is_embedding && !name.at) name = attributes_nested(&job->attributes, "embedding.model_name");
  name = values_plain(&job->work, name);
  bool is_priced =
      name.size && (is_embedding ? job->options.prices.at != nullptr : !strcmp(kind, "LLM"));
  if (!is_priced && !attributes_find(llm, "cost")) return;
  model *m = map_item(job, &job->models, name, sizeof *m);
  if (!m) return;
  if (!m->is_known) describe_model(job, name, m);
  amount details[SIDES][TYPES], sides[SIDES];
  for (int side = 0; side < SIDES; side++) sides[side] = price_side(llm, side, m, details[side]);
  amount total = total_of(sides, llm);
  if (isnan(total.tokens) && isnan(total.cost)) return;
  int64_t id = store_id(
      job, ADD_COST,
      "INSERT INTO main.span_costs (span_rowid, trace_rowid, model_id, span_start_time, "
      "total_cost, total_tokens, prompt_cost, prompt_tokens, completion_cost, completion_tokens) "
      "VALUES (?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)",
      VALUES(integer_value(span), integer_value(trace), integer_value(m->id), start,
             known(total.cost), known(total.tokens), known(sides[0].cost), known(sides[0].tokens),
             known(sides[1].cost), known(sides[1].tokens)));
  for (int side = 0; side < SIDES; side++)
    for (int type = 0; type < TYPES; type++) {
      amount part = details[side][type];
      if (!(part.tokens > 0)) continue;
      store_run(job, ADD_COST_DETAIL,
                "INSERT INTO main.span_cost_details (span_cost_id, token_type, is_prompt, cost, "
                "tokens, cost_per_token) VALUES (?, ?, ?, ?, ?, ?)",
                VALUES(integer_value(id), text_value(text_of(SIDE[side].types[type])),
                       integer_value(!side), known(part.cost), known(part.tokens),
                       known(part.cost / part.tokens)));
    }
}
