// node export.js FOLDER: records one agent run, and writes the bodies that the OTLP exporters send.
import { writeFileSync } from "node:fs";
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";

const exporter = new InMemorySpanExporter();
const provider = new TracerProvider({
  resource: resourceFromAttributes({ "service.name": "trip-planner", "openinference.project.name": "trips" }),
  spanProcessors: [new SimpleSpanProcessor({ exporter })],
});
const tracer = provider.getTracer("planner", "1.2.3");

const agent = tracer.startSpan("plan", {
  attributes: { "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "s-1" },
});
const inside = trace.setSpan(ROOT_CONTEXT, agent);
const attributes = {
  "gen_ai.operation.name": "chat",
  "gen_ai.request.model": "atlas-mini",
  "gen_ai.request.temperature": 0.2,
  "gen_ai.usage.input_tokens": 120,
  "gen_ai.usage.output_tokens": 30,
  "input.value": 'Zürich 😀 "now"\0\n',
  metadata: JSON.stringify({ tier: "pro" }),
  largest: Number.MAX_SAFE_INTEGER,
  lists: [1.5, -2],
  empty: "",
  flag: false,
};
const chat = tracer.startSpan("chat", { kind: SpanKind.CLIENT, attributes }, inside);
chat.addEvent("first token", { "chunk.size": 3 });
chat.end();
const tool = tracer.startSpan(
  "book",
  { attributes: { "gen_ai.tool.name": "book" }, links: [{ context: chat.spanContext(), attributes: { why: "asked" } }] },
  inside,
);
tool.recordException(new RangeError("no seats"));
tool.setStatus({ code: SpanStatusCode.ERROR, message: "no seats" });
tool.end();
agent.end();

await provider.forceFlush();
const spans = exporter.getFinishedSpans();
writeFileSync(`${process.argv[2]}/traces.json`, JsonTraceSerializer.serializeRequest(spans));
writeFileSync(`${process.argv[2]}/traces.pb`, ProtobufTraceSerializer.serializeRequest(spans));
