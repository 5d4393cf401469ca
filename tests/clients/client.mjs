// Reaches a breakpoint through the official TypeScript SDK.
// Arguments: the folder that holds node_modules, the binary, a command, a location.
import { createRequire } from "node:module";

const [packages, binary, command, location] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "typescript-sdk", version: "1" });
await client.connect(new StdioClientTransport({ command: binary, env: process.env }));
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
const result = await client.callTool({ name: "debug_launch", arguments: { command, breakpoints: [location] } });
console.log(result.content[0].text);
await client.close();
