// Makes the calls given on standard input with an official TypeScript client, and prints the results.
import { readFileSync } from "node:fs";

const { library, version, command, url, token, calls, endless } = JSON.parse(readFileSync(0, "utf8"));
const modules =
  library === "sdk"
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

const negotiation = { legacy: undefined, auto: { mode: "auto" }, modern: { mode: { pin: "2026-07-28" } } };
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: negotiation[version] });
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `Bearer ${token}` } },
      })
    : new StdioClientTransport({ command: command[0], args: command.slice(1) }),
);

// Listing the tools is what makes the client hold results to their output schemas.
const { tools } = await client.listTools();
const options = { signal: AbortSignal.timeout(200) };
const abandoned = library === "sdk" ? client.callTool(endless, undefined, options) : client.callTool(endless, options);
const gaveUp = await abandoned.then(() => false, () => true);
const results = [];
for (const call of calls) results.push(await client.callTool(call));
const agreed = client.getNegotiatedProtocolVersion?.();
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), gaveUp, results, agreed }));
