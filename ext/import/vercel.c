/* The attributes of the Vercel AI SDK, ai.*. */
#include "import/conventions.h"
#include "import/job.h"

/* A call such as ai.generateText repeats the usage of the ai.generateText.doGenerate below it. */
static const char *kind_of(text operation) {
  static const struct {
    const char *mark, *kind;
  } KINDS[] = {{".doGenerate", "LLM"},    {".doStream", "LLM"},    {".doEmbed", "EMBEDDING"},
               {".doRerank", "RERANKER"}, {"ai.toolCall", "TOOL"}, {"ai.generate", "AGENT"},
               {"ai.stream", "AGENT"},    {"ai.", "CHAIN"}};
  for (size_t i = 0; operation.size && i < COUNT_OF(KINDS); i++)
    if (memmem(operation.at, operation.size, KINDS[i].mark, strlen(KINDS[i].mark)))
      return KINDS[i].kind;
  return nullptr;
}

static text either(attribute *from, const char *key, const char *other_key) {
  text json = attributes_value(from, key);
  return json.at ? json : attributes_value(from, other_key);
}

static void convert_reply(attribute_tree *tree, attribute *response, text said) {
  static const char PREFIX[] = "llm.output_messages.0.message.";
  json_items calls =
      json_items_of(values_parsed(tree->work, attributes_value(response, "toolCalls")));
  if ((!said.at && !calls.at) || attributes_find(&tree->root, "llm.output_messages")) return;
  OFFER(tree, TEXT("\"assistant\""), "%srole", PREFIX);
  OFFER(tree, said, "%scontent", PREFIX);
  for (int i = 0; json_next(&calls); i++) conventions_offer_tool_call(tree, PREFIX, i, calls.value);
}

static void convert_metadata(attribute_tree *tree, attribute *metadata) {
  if (!metadata) return;
  RENAME(tree, "", metadata, {"session.id", "sessionId session_id session.id"},
         {"user.id", "userId user_id user.id"});
  if (attributes_find(&tree->root, "metadata")) return;
  buffer object = {};
  attributes_write(tree, metadata, &object);
  attributes_offer(tree, "metadata", arena_adopt(&tree->work->memory, &object));
}

void vercel_convert(attribute_tree *tree) {
  attribute *ai = attributes_find(&tree->root, "ai");
  text operation = attributes_value(ai, "operationId");
  if (ai && !operation.at) operation = attributes_value(&tree->root, "operation.name");
  const char *kind = kind_of(operation);
  if (!kind) return;
  conventions_offer_kind(tree, kind);
  RENAME(tree, "", ai,
         {strcmp(kind, "EMBEDDING") ? "llm.model_name" : "embedding.model_name", "model.id"},
         {"llm.token_count.prompt", "usage.promptTokens usage.inputTokens usage.tokens"},
         {"llm.token_count.completion", "usage.completionTokens usage.outputTokens"},
         {"llm.token_count.prompt_details.cache_read",
          "usage.cachedInputTokens usage.inputTokenDetails.cacheReadTokens"},
         {"llm.token_count.prompt_details.cache_write", "usage.inputTokenDetails.cacheWriteTokens"},
         {"llm.token_count.completion_details.reasoning",
          "usage.reasoningTokens usage.outputTokenDetails.reasoningTokens"},
         {"llm.finish_reason", "response.finishReason finishReason"},
         {"tool.name", "toolCall.name"}, {"tool.id", "toolCall.id"},
         {"tool.parameters", "toolCall.args toolCall.input"});
  conventions_offer_total_tokens(tree);
  conventions_offer_vendor(tree, attributes_value(ai, "model.provider"));
  convert_metadata(tree, attributes_find(ai, "telemetry.metadata"));
  attribute *response = attributes_find(ai, "response");
  if (!response) response = attributes_find(ai, "result");
  text said = either(response, "text", "object");
  conventions_offer_value(tree, "input", either(ai, "prompt", "prompt.messages"));
  conventions_offer_value(tree, "input", either(ai, "toolCall.args", "toolCall.input"));
  conventions_offer_value(tree, "output",
                          said.size > 2 ? said : attributes_value(response, "toolCalls"));
  conventions_offer_value(tree, "output", either(ai, "toolCall.result", "toolCall.output"));
  if (strcmp(kind, "LLM") != 0) return;
  conventions_offer_messages(tree, "input", NO_TEXT, attributes_value(ai, "prompt.messages"));
  conventions_offer_tools(tree, attributes_value(ai, "prompt.tools"));
  convert_reply(tree, response, said);
}
