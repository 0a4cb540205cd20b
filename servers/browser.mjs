// Starts chrome-devtools-mcp with no telemetry, and with no way to files outside one folder.
//
//     node browser.mjs NODE_MODULES WORKSPACE [its own flags, such as --headless or --browserUrl=...]
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";

const [modules, workspace, ...flags] = process.argv.slice(2);

// The server may use the whole temporary folder besides its workspace, so it gets one of its own.
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "mcp-"));
const temp = path.join(scratch, "t"); // beside the profile, which the tools must not reach; short, to hold a socket
fs.mkdirSync(temp);
process.env.TMPDIR = process.env.TMP = process.env.TEMP = temp;
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));

process.env.CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS = "1";
flags.push("--no-usage-statistics", "--no-performance-crux", "--no-file-navigations", `--workspace=${workspace}`);

if (!flags.some((flag) => flag.startsWith("--browserUrl"))) {
  // A new profile, in which a page's downloads go to the workspace and not to your Downloads folder.
  const profile = path.join(scratch, "profile");
  fs.mkdirSync(path.join(profile, "Default"), { recursive: true });
  const preferences = { download: { default_directory: path.resolve(workspace) } };
  fs.writeFileSync(path.join(profile, "Default", "Preferences"), JSON.stringify(preferences));
  flags.push(`--userDataDir=${profile}`, "--chromeArg=--disable-component-update");
  if (flags.includes("--headless")) flags.push("--viewport=800x500");
  if (process.getuid?.() === 0) flags.push("--chromeArg=--no-sandbox"); // Chrome's sandbox refuses root
}

process.argv.splice(2, Infinity, ...flags);
await import(pathToFileURL(path.join(modules, "chrome-devtools-mcp/out/Default/gen/src/bin/chrome-devtools-mcp.js")));
