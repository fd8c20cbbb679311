// The conformance suite cannot send a token, so it reaches the server through this relay, which
// adds one and changes nothing else. Usage: node with_token.mjs PORT TOKEN; prints its own port.
import http from "node:http";

const [port, token] = process.argv.slice(2);
const relay = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${token}`];
  const target = { host: "127.0.0.1", port, method: request.method, path: request.url, headers };
  const onward = http.request(target, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders)));
  request.pipe(onward.on("error", () => response.destroy()));
});
relay.listen(0, "127.0.0.1", () => console.log(relay.address().port));
