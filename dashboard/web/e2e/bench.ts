// e2e/bench runs this, and reads the times from its output.
import { chromium, type Page, request } from "@playwright/test";
import { launchOptions } from "./chromium.ts";

const [dashboard = "", apiServer, count] = process.argv.slice(2);
const rounds = 5;
const bearer = (token: string | undefined) => ({ Authorization: `Bearer ${token}` });

/** Returns the time at which a frame with a match has been drawn, and that of the navigation. */
function drawn(page: Page, selector: string) {
  return page.evaluate(async (selector) => {
    const frame = () => new Promise(requestAnimationFrame);
    const deadline = Date.now() + 60_000;
    do {
      if (Date.now() > deadline) throw new Error(`${selector} has not appeared`);
      await frame();
    } while (!document.querySelector(selector));
    await frame();
    return { at: Date.now(), navigation: performance.timeOrigin };
  }, selector);
}

const browser = await chromium.launch(launchOptions);
// The API server is the benchmark's own, on loopback.
const kubernetes = await request.newContext({
  baseURL: apiServer,
  ignoreHTTPSErrors: true,
  extraHTTPHeaders: bearer(process.env.WRITER_TOKEN),
});
const times = { usable: [] as number[], shown: [] as number[] };
for (let round = 0; round < rounds; round++) {
  // Each has an empty cache.
  const page = await browser.newPage({
    viewport: { width: 1440, height: 900 },
    extraHTTPHeaders: bearer(process.env.VIEWER_TOKEN),
  });
  await page.goto(dashboard, { waitUntil: "commit" });
  const { at, navigation } = await drawn(page, `table[aria-rowcount="${Number(count) + 1}"] .row-link`);
  times.usable.push(at - navigation);

  const name = `app-${String(Number(count) - 1 - round).padStart(3, "0")}`;
  const start = Date.now();
  const [shown] = await Promise.all([
    drawn(page, `tr:has(.row-link[title="${name}"]) .col-health .tone-bad`),
    kubernetes.patch(`/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/${name}/status`, {
      headers: { "Content-Type": "application/merge-patch+json" },
      data: JSON.stringify({ status: { health: { status: "Degraded" } } }),
      failOnStatusCode: true,
    }),
  ]);
  times.shown.push(shown.at - start);
  await page.close();
}
await Promise.all([browser.close(), kubernetes.dispose()]);
console.log(JSON.stringify(times));
