import { expect, expectAccessible, row, test } from "./test.ts";
import { editByHand, kubectl, setting } from "./world.ts";

test("the overview puts trouble first, and keeps its filters in the address", async ({ page, visit }) => {
  await visit("ada", "/");
  const names = page.locator(".row-link");
  await expect(names.nth(0)).toHaveText("edge-cache");
  await expect(names.nth(1)).toHaveText("payments");

  await page.getByRole("button", { name: /^Failing/ }).click();
  await page.getByRole("combobox", { name: "Kind" }).selectOption("Application");
  await expect(page).toHaveURL("/?status=failing&kind=Application");
  await page.reload();
  await expect(names).toHaveText(["edge-cache"]);

  await page.keyboard.press("/");
  await page.keyboard.type("50% none");
  await page.getByRole("button", { name: "Clear the filters" }).click();
  await page.keyboard.press("/");
  await page.keyboard.type("status-page");
  await expect(names).toHaveText(["status-page-eu", "status-page-us"]);
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("status-page-us");
});

test("a hand edit turns a badge without a reload, shows in the diff, and is undone by a bulk sync", async ({
  page,
  visit,
}) => {
  await visit("olga", "/");
  const storefront = row(page, "storefront");
  await expect(storefront.locator(".col-sync")).toHaveText("Synced");
  await expect(row(page, "postgres")).toHaveCount(0);
  editByHand("storefront", { LOG_LEVEL: "debug" });
  await expect(storefront.locator(".col-sync")).toHaveText("Out of sync");

  await storefront.getByRole("link").click();
  await page.getByRole("link", { name: /^Diff/ }).click();
  const difference = page.getByRole("article", { name: "ConfigMap shop/storefront" });
  await expect(difference).toContainText("Changed by kubectl-edit just now");
  await expect(difference.getByRole("row").filter({ hasText: "LOG_LEVEL" }).locator(".text")).toHaveText([
    "LOG_LEVEL: debug",
    "LOG_LEVEL: info",
  ]);

  await page.goBack();
  await storefront.getByRole("checkbox").check();
  await row(page, "reports").getByRole("checkbox").check();
  await page.getByRole("button", { name: "Sync", exact: true }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("listitem").filter({ hasText: "reports" })).toContainText("It is suspended");
  await expectAccessible(page);
  expect(setting("storefront", "LOG_LEVEL")).toBe("debug");
  await dialog.getByRole("button", { name: "Sync 1 application" }).click();
  await expect(dialog.getByRole("status")).toHaveText("1 of 1 requested, 1 skipped");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Sync", exact: true })).toBeFocused();
  await expect(storefront.locator(".col-sync")).toHaveText("Synced");
  expect(setting("storefront", "LOG_LEVEL")).toBe("info");
});

test("a bulk action reports a refusal, and leaves alone what a filter hides", async ({ page, visit, tolerated }) => {
  tolerated.push(/status of 403/);
  await visit("vic", "/");
  await page.getByRole("checkbox", { name: "Select all that match" }).check();
  await page.getByRole("searchbox").fill("guestbook");
  await page.getByRole("button", { name: "Reconcile" }).click();
  await page.getByRole("button", { name: "Reconcile 1 application" }).click();
  await expect(page.getByRole("dialog").getByRole("listitem")).toContainText(/Refused.*vic may not reconcile/);
});

test("an admin suspends, resumes and reconciles", async ({ page, visit }) => {
  const field = (path: string) => kubectl("get", "kustomization", "guestbook", "-o", `jsonpath={${path}}`);
  await visit("ada", "/kustomization/shop/guestbook");
  for (const [verb, suspended] of [
    ["Suspend", true],
    ["Resume", false],
  ] as const) {
    await page.getByRole("button", { name: verb }).click();
    await page.getByRole("dialog").getByRole("button", { name: verb }).click();
    await expect(page.getByRole("button", { name: "Reconcile" })).toBeEnabled({ enabled: !suspended });
    expect(field(".spec.suspend") === "true").toBe(suspended);
  }
  const before = field(".status.lastHandledReconcileAt");
  await page.getByRole("button", { name: "Reconcile" }).click();
  await expect(page.getByText("Asked to reconcile guestbook")).toBeVisible();
  await expect.poll(() => field(".status.lastHandledReconcileAt")).not.toBe(before);
});
