import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const onPath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)));
const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
if (!executablePath) {
  throw new Error("chromium is not on PATH: install it (on Debian, apt-get install chromium), or set CHROMIUM");
}

export const launchOptions = {
  executablePath,
  // Otherwise it calls Google's hosts.
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ],
};
