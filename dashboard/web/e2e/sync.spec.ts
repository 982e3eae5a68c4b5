import type { Page } from "@playwright/test";
import { expect, expectAccessible, row, test } from "./test.ts";
import { kubectl, release, setting } from "./world.ts";

const address = "/kustomization/shop/checkout";

const outcome = (page: Page) => page.getByRole("dialog").getByRole("status").filter({ hasText: "Approved by" });

async function review(page: Page, commit: string) {
  await expect(page.locator(".facts")).toContainText(commit);
  await page.getByRole("button", { name: "Sync", exact: true }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("article", { name: "ConfigMap shop/checkout" })).toBeVisible();
  return dialog;
}

test("an operator reviews a sync, approves it, watches its hooks, and rolls it back", async ({ page, visit }) => {
  await visit("olga", address);
  const before = setting("checkout", "RELEASE");
  const { version, commit } = release({ held: true });
  const dialog = await review(page, commit);
  await expect(dialog.getByRole("article", { name: "Deployment shop/checkout" })).toContainText(`checkout:${version}`);
  await dialog.getByRole("button", { name: "Dry run" }).click();
  await expect(dialog.getByText(/the API server refuses none of \d changes/)).toBeVisible();
  await expectAccessible(page);
  expect(setting("checkout", "RELEASE")).toBe(before);

  await dialog.getByRole("button", { name: "Approve and sync" }).click();
  const steps = dialog.getByRole("list", { name: "Steps" }).getByRole("listitem");
  await expect(steps).toHaveText([
    /PreSync.*Running.*migrate.*Running/,
    /wave 0.*Pending/,
    /wave 1.*Pending/,
    /PostSync.*Pending/,
  ]);
  await expectAccessible(page);
  kubectl("patch", "job", "migrate", "-p", '{"spec": {"parallelism": 1}}');
  await expect(steps).toHaveText([/migrate.*Succeeded/, /Succeeded/, /Succeeded/, /smoke-test-\w+.*Succeeded/]);
  await expect(outcome(page)).toContainText(/Succeeded.*Approved by olga/);
  expect(setting("checkout", "RELEASE")).toBe(version);
  await dialog.getByRole("button", { name: "Done" }).click();

  await page.getByRole("link", { name: "History" }).click();
  const newest = page.getByRole("row").nth(1);
  await expect(newest).toContainText(new RegExp(`Release checkout ${version}.*${commit} by Noor Haddad.*Manual.*olga`));
  await row(page, "#1").getByRole("button", { name: "Roll back" }).click();
  await expect(dialog.getByRole("article", { name: "Deployment shop/checkout" })).toContainText("checkout:4.1.0");
  await dialog.getByRole("button", { name: "Roll back" }).click();
  await expect(outcome(page)).toContainText("Succeeded");
  await dialog.getByRole("button", { name: "Done" }).click();
  await expect(newest).toContainText(/Release checkout 4\.1\.0.*Rollback.*olga/);
  expect(setting("checkout", "RELEASE")).toBe("4.1.0");
});

test("an approval covers only the diff that was shown, and a sync can be terminated", async ({
  page,
  visit,
  tolerated,
}) => {
  tolerated.push(/status of 400/);
  await visit("olga", address);
  const before = setting("checkout", "RELEASE");
  const dialog = await review(page, release().commit);
  const { version } = release({ held: true });
  await expect(dialog.getByText("It has changed since this diff was made")).toBeVisible();
  await dialog.getByRole("button", { name: "Approve and sync" }).click();
  await expect(dialog.getByRole("alert")).toContainText("The controller refused");

  await dialog.getByRole("button", { name: "Compare again" }).click();
  await expect(dialog.getByRole("article", { name: "ConfigMap shop/checkout" })).toContainText(version);
  await dialog.getByRole("button", { name: "Approve and sync" }).click();
  await dialog.getByRole("button", { name: "Terminate" }).click();
  await expect(outcome(page)).toContainText("Terminated");
  expect(setting("checkout", "RELEASE")).toBe(before);
});

test("a dry run shows the API server's refusal, and a sync takes only the chosen objects", async ({ page, visit }) => {
  await visit("olga", address);
  const { version, commit } = release({ replicas: -1, serviceless: true });
  const dialog = await review(page, commit);
  await dialog.getByRole("button", { name: "Dry run" }).click();
  await expect(dialog.getByText(/the API server refuses 1 of \d changes/)).toBeVisible();
  await expect(dialog.getByRole("article", { name: "Deployment shop/checkout" })).toContainText(
    "must be greater than or equal to 0",
  );

  await dialog.getByRole("checkbox", { name: "All objects" }).uncheck();
  await expect(dialog.getByRole("button", { name: "Sync 0 objects" })).toBeDisabled();
  await dialog.getByRole("checkbox", { name: "Include ConfigMap checkout" }).check();
  await dialog.getByRole("checkbox", { name: /^Prune/ }).check();
  await dialog.getByRole("checkbox", { name: "Include Service checkout" }).check();
  await dialog.getByRole("button", { name: "Sync 2 objects" }).click();
  await expect(outcome(page)).toContainText("Succeeded");
  expect(setting("checkout", "RELEASE")).toBe(version);
  expect(kubectl("get", "service", "checkout", "--ignore-not-found")).toBe("");
  expect(kubectl("get", "deployment", "checkout", "-o", "jsonpath={..image}")).not.toContain(version);
  await dialog.getByRole("button", { name: "Done" }).click();
  await page.getByRole("link", { name: "History" }).click();
  await expect(page.getByRole("row").nth(1)).toContainText("Manual, with prune, some objects");
});

test("a HelmRelease is rolled back to what Helm stored", async ({ page, visit }) => {
  await visit("ada", "/helmrelease/platform/ingress");
  const labels = () => kubectl("-n", "platform", "get", "deployment", "ingress", "-o", "jsonpath={.metadata.labels}");
  const patch = { spec: { commonMetadata: { labels: { tier: "edge" } } } };
  // The release's Kustomization would undo an edit in kubectl's own name.
  const edit = ["--field-manager=autoscaler", "--type=merge", "-p", JSON.stringify(patch)];
  kubectl("-n", "platform", "patch", "helmrelease", "ingress", ...edit);
  await expect.poll(labels).toContain("edge");
  kubectl("-n", "platform", "wait", "helmrelease/ingress", "--for=condition=Ready");
  await page.getByRole("link", { name: "History" }).click();

  await row(page, "#1").getByRole("button", { name: "Roll back" }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("article", { name: "Deployment platform/ingress" })).toContainText("tier: edge");
  await dialog.getByRole("button", { name: "Roll back" }).click();
  await expect(outcome(page)).toContainText(/Succeeded.*Approved by ada/);
  expect(labels()).not.toContain("edge");
});
