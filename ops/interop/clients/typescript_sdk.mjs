// The Anthropic TypeScript SDK: a loop over `stream`, or its own tool runner.
import { readFileSync } from "node:fs";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const [style, task] = process.argv.slice(2);
const client = new Anthropic({ baseURL: process.env.GATEWAY });
const about = { name: "read", description: "Read a file." };
const schema = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const run = ({ path }) => readFileSync(path, "utf8");
const messages = [{ role: "user", content: task }];
const request = { model: process.env.MODEL, max_tokens: 4096, thinking: { type: "adaptive" }, messages };

async function loop() {
  for (;;) {
    const tools = [{ ...about, input_schema: schema }];
    const reply = await client.messages.stream({ ...request, tools }).finalMessage();
    if (reply.stop_reason !== "tool_use") return reply;
    const results = reply.content
      .filter((block) => block.type === "tool_use")
      .map((call) => ({ type: "tool_result", tool_use_id: call.id, content: run(call.input) }));
    messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
  }
}

const runner = () =>
  client.beta.messages.toolRunner({ ...request, tools: [betaTool({ ...about, inputSchema: schema, run })] });

const final = await (style === "runner" ? runner() : loop());
console.log(final.content.at(-1).text);
