import { expect, expectAccessible, row, test } from "./test.ts";
import { world } from "./world.ts";

const pages: [address: string, shows: string | RegExp][] = [
  ["/", /payments.*Failing/],
  ["/kustomization/shop/payments", /CrashLoopBackOff.*ReplicaSet/],
  ["/helmrelease/platform/ingress?view=list", /HelmChart.*Deployment.*Pod/],
  ["/application/argocd/catalog?tab=history", "Add the catalogue"],
  ["/kustomization/shop/ledger?tab=diff", "ledger:1.9.0"],
  ["/graph", /receipts.*Waiting/],
  ["/sources", "/shop.git"],
  ["/images", /semver 5\.x.*5\.12\.0/],
  ["/alerts", /on-call.*error from Kustomization/],
  ["/clusters", /edge-ap.*Unreachable.*prod-eu.*Reachable/],
];

test("each page is accessible, and fits a phone", async ({ page, visit }) => {
  for (const [address, shows] of pages) {
    await page.setViewportSize({ width: 1440, height: 900 });
    await visit("ada", address);
    await expect(page.getByRole("main")).toContainText(shows);
    await expectAccessible(page);
    await page.setViewportSize({ width: 375, height: 740 });
    await expect(page.locator(".graph")).toHaveCount(0);
    await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth), address).toBe(375);
  }
});

test("the root cause leads to the failing pod's log, and the panel is kept in the address", async ({ page, visit }) => {
  await visit("vic", "/kustomization/shop/payments");
  await page.getByRole("region", { name: "Root cause" }).getByRole("link", { name: "Read its log" }).first().click();
  await page.reload();
  const panel = page.getByRole("complementary");
  await expect(panel).toContainText("PAYMENT_GATEWAY_URL is not set");

  await page.getByRole("button", { name: /^Deployment/ }).press("Enter");
  await expect(panel).toContainText("kind: Deployment");
  await expectAccessible(page);
  await panel.getByRole("link", { name: "Desired" }).click();
  await expect(panel.getByRole("region", { name: "The desired YAML" })).toContainText("payments:2.4.0");
  await panel.getByRole("link", { name: /^Events/ }).click();
  await expect(panel).toContainText("ScalingReplicaSet");
  await page.keyboard.press("Escape");
  await expect(panel).toHaveCount(0);
  await expect(page.getByRole("button", { name: /^Deployment/ })).toBeFocused();
});

test("markup in a commit's subject, an annotation and a log stays text", async ({ page, visit }) => {
  async function expectAsText() {
    await expect(page.getByRole("main")).toContainText(world.markup);
    await expect(page.locator("#injected, main b")).toHaveCount(0);
  }
  await visit("vic", "/kustomization/shop/guestbook?tab=history");
  await expectAsText();
  await page.getByRole("link", { name: "Resources" }).click();
  await page.getByRole("button", { name: /^ConfigMap/ }).click();
  await expectAsText();
  await page.getByRole("button", { name: /^Pod/ }).click();
  await page.getByRole("link", { name: "Logs" }).click();
  await expectAsText();
  await expect(page.getByRole("region", { name: "Log" })).toContainText(/^INFO listening.*served request 3/s);
  await expectAccessible(page);
});

test("the dependency graph shows what waits on what, across kinds", async ({ page, visit }) => {
  await visit("vic", "/graph?sources=off");
  await page.getByRole("button", { name: /receipts/ }).click();
  await expect(page.locator(".vertex strong")).toHaveText(["payments", "platform", "postgres", "receipts"]);
  await expect(page.locator(".react-flow .edge-blocks")).toHaveCount(1);
  const left = async () => (await page.getByRole("button", { name: /receipts/ }).boundingBox())?.x ?? 0;
  const fitted = await left();
  await page.mouse.move(700, 250);
  await page.mouse.down();
  await page.mouse.move(600, 250, { steps: 2 });
  await page.mouse.up();
  await expect.poll(left).toBe(fitted - 100);
  await page.mouse.wheel(100, 0);
  await expect.poll(left).toBeLessThan(fitted - 100);
  await page.getByRole("button", { name: "Fit to the window" }).click();
  await expect.poll(left).toBe(fitted);

  await page.getByRole("link", { name: "List" }).click();
  await expect(row(page, "receipts").locator(".col-waits")).toHaveText("payments");
  await expect(row(page, "payments").locator(".col-needs")).toHaveText("postgres");
});

test("an alert's link leads to a component's row, or says that there is none", async ({ page, visit }) => {
  await visit("vic", "/imagepolicy/shop/storefront");
  await expect(page.locator("tr[aria-current]")).toContainText("ImagePolicy");
  for (const [address, text] of [
    ["/gitrepository/shop/gone", "GitRepository shop/gone does not exist"],
    ["/kustomization/shop/gone", "Kustomization shop/gone does not exist"],
    ["/teapot/shop/gone", "There is no such page"],
  ] as const) {
    await page.goto(address);
    await expect(page.getByRole("main")).toContainText(text);
  }
});

test("the chosen theme outlasts a reload, and overrides the system's", async ({ page, visit }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await visit("vic", "/alerts");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 17, 21)");
  await page.getByRole("button", { name: /^Theme/ }).click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(247, 248, 250)");
});
