// The pi coding agent's own command, set up as a user would.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";

const { HOME, GATEWAY, MODEL } = process.env;
mkdirSync(`${HOME}/.pi/agent`, { recursive: true });
writeFileSync(`${HOME}/.pi/agent/models.json`, JSON.stringify({ providers: { anthropic: { baseUrl: GATEWAY } } }));

const pi = `${import.meta.dirname}/node_modules/.bin/pi`;
const flags = ["--offline", "--provider", "anthropic", "--model", MODEL, "--thinking", "medium", "--print"];
execFileSync(process.execPath, [pi, ...flags, process.argv[2]], { stdio: "inherit" });
