// Vercel's AI SDK.
import { readFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const anthropic = createAnthropic({ baseURL: `${process.env.GATEWAY}/v1` });
const read = tool({
  description: "Read a file.",
  inputSchema: z.object({ path: z.string() }),
  execute: ({ path }) => readFileSync(path, "utf8"),
});
const result = streamText({
  model: anthropic(process.env.MODEL),
  prompt: process.argv[2],
  tools: { read },
  stopWhen: stepCountIs(100),
  providerOptions: { anthropic: { thinking: { type: "adaptive" } } },
  onError({ error }) {
    console.error(error);
    process.exitCode = 1;
  },
});
console.log((await result.steps).at(-1).text);
