import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { test as base, expect, expectAccessible, row } from "./test.ts";
import { world } from "./world.ts";

/** The network between the browser and the dashboard. */
class Wire {
  state: "up" | "silent" | "down" = "up";
  readonly #sockets: Socket[] = [];
  readonly server = createServer((browser) => {
    if (this.state === "down") return browser.destroy();
    const { hostname, port } = new URL(world.url);
    const dashboard = connect(Number(port), hostname);
    for (const [from, to] of [
      [browser, dashboard],
      [dashboard, browser],
    ] as const) {
      this.#sockets.push(from);
      from.on("data", (data) => this.state === "up" && to.write(data));
      from.on("close", () => to.destroy()).on("error", () => to.destroy());
    }
  });

  get url() {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  cut() {
    this.state = "down";
    for (const socket of this.#sockets.splice(0)) socket.destroy();
  }
}

const test = base.extend<{ wire: Wire }>({
  wire: async ({ visit, tolerated }, use) => {
    tolerated.push(/net::ERR_/);
    // Its cookie goes to every port.
    await visit("vic", "/alerts");
    const wire = new Wire();
    await once(wire.server.listen(0, "127.0.0.1"), "listening");
    await use(wire);
    wire.cut();
    wire.server.close();
  },
});

test("a broken connection keeps the last data, marked as stale, and mends by itself", async ({ page, wire }) => {
  await page.goto(wire.url);
  await expect(row(page, "payments")).toBeVisible();
  wire.cut();
  await expect(page.getByRole("alert")).toContainText("Disconnected. This page is as it was at");
  await expect(row(page, "payments")).toContainText("Failing");
  wire.state = "up";
  await expect(page.getByRole("banner")).toContainText("Live");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("forty seconds of silence count as a broken connection", async ({ page, wire }) => {
  await page.clock.install();
  await page.goto(wire.url);
  await expect(row(page, "payments")).toBeVisible();
  wire.state = "silent";
  await page.clock.fastForward(41_000);
  await expect(page.getByRole("alert")).toContainText("has gone silent");
  await expectAccessible(page);
});

test("a hidden tab closes its stream, and opens it again when it is shown", async ({ page, visit }) => {
  // A headless browser hides no tab.
  const setHidden = (value: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await visit("vic", "/");
  await expect(page.getByRole("banner")).toContainText("Live");
  await Promise.all([
    page.waitForEvent("requestfailed", (request) => request.url().endsWith("/WatchApplications")),
    setHidden(true),
  ]);
  await Promise.all([page.waitForRequest(/WatchApplications$/), setHidden(false)]);
  await expect(page.getByRole("banner")).toContainText("Live");
});
