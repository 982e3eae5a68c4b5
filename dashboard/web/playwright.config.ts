import { defineConfig } from "@playwright/test";
import { launchOptions } from "./e2e/chromium.ts";

// The specs need the cluster that e2e/browser starts: `make test-browser` runs both.
export default defineConfig({
  testDir: "e2e",
  [process.env.WINCH_SCREENSHOTS ? "testMatch" : "testIgnore"]: "screenshots.spec.ts",
  workers: 1,
  maxFailures: 5,
  forbidOnly: true,
  reporter: "list",
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    launchOptions,
    viewport: { width: 1440, height: 900 },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
  },
});
