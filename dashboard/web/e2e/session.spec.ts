import { expect, expectAccessible, row, signInWithGitea, test } from "./test.ts";
import { kubectl, world } from "./world.ts";

test("signing in through Gitea leads to the address that was asked for, and signing out ends it", async ({ page }) => {
  await page.goto("/kustomization/shop/payments?tab=history");
  await expect(page.getByRole("heading", { name: "Sign in to Winch" })).toBeVisible();
  await expectAccessible(page);
  await signInWithGitea(page, "ada");
  await expect(page).toHaveURL("/kustomization/shop/payments?tab=history");
  await expect(page.getByRole("table", { name: "History" })).toContainText("Olga Marín");

  await page.getByRole("button", { name: "Account: ada" }).click();
  await expect(page.locator(".account")).toContainText("platform");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in to Winch" })).toBeVisible();
});

test("a session that has ended leads to sign-in, and keeps the place", async ({ page, context, visit }) => {
  await visit("ada", "/");
  await expect(row(page, "search")).toBeVisible();
  await context.clearCookies();
  await row(page, "search").getByRole("link").click();
  await expect(page.getByText("Your session has ended")).toBeVisible();
  await expect(page.getByRole("link", { name: "Sign in with Gitea" })).toHaveAttribute(
    "href",
    "/auth/sso/login?next=%2Fkustomization%2Fshop%2Fsearch",
  );
});

test("a failed sign-in says why", async ({ page, tolerated }) => {
  tolerated.push(/status of (401|429|502)/);
  await page.goto("/auth/sso/callback?state=stale&code=stale");
  await expect(page.getByRole("alert")).toContainText("took too long");
  await page.getByLabel("User name").fill("ada");
  await page.getByLabel("Password").fill("a guess");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("The directory does not answer");

  // The server's own tests get these two from slapd.
  for (const [status, text] of [
    [401, "password is wrong"],
    [429, "Try again in 42 seconds"],
  ] as const) {
    await page.route("/auth/directory/password", (route) =>
      route.fulfill({ status, headers: { "Retry-After": "42" } }),
    );
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText(text);
  }
});

test("winch ui takes its token from the address, and remembers it", async ({ page }) => {
  const { origin } = new URL(world.localUrl);
  await page.goto(origin);
  await expect(page.getByRole("heading", { name: "Open the printed address" })).toBeVisible();
  await page.goto(world.localUrl);
  await expect(row(page, "payments")).toBeVisible();
  await expect(page).toHaveURL(`${origin}/`);
  await page.reload();
  await expect(row(page, "payments")).toBeVisible();
});

test("elsewhere, a token in a link signs nobody in", async ({ page }) => {
  await page.goto(`/#token=${kubectl("create", "token", "default")}`);
  await expect(page.getByRole("heading", { name: "Sign in to Winch" })).toBeVisible();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("a viewer reads a diff, and has no actions", async ({ page, visit }) => {
  await visit("vic", "/kustomization/shop/search?tab=diff");
  await expect(page.getByRole("article", { name: "Deployment shop/search" }).locator("del")).toHaveText("2");
  await expect(page.getByText("Read only")).toBeVisible();
  await page.goto("/kustomization/shop/payments?tab=history");
  await expect(row(page, "#1")).toContainText("Succeeded");
  await expect(page.getByRole("button", { name: /^(Sync$|Reconcile|Suspend|Roll back)/ })).toHaveCount(0);
});

test("a stranger sees nothing, and a mere reader only what the status has", async ({ page, visit, tolerated }) => {
  await visit("sam", "/");
  await expect(page.getByRole("heading", { name: "No applications to show" })).toBeVisible();
  await page.goto("/kustomization/shop/search?tab=diff");
  await expect(page.getByRole("heading", { name: "You do not have access" })).toBeVisible();
  await expectAccessible(page);

  tolerated.push(/status of 40[034]/);
  kubectl("create", "rolebinding", "sam", "--role=search-reader", "--user=sam");
  try {
    await expect(page.getByText("The diff could not be made")).toBeVisible();
    await expect(page.getByRole("article")).toContainText(/Changed by kubectl-edit.*\/spec\/replicas/);
  } finally {
    kubectl("delete", "rolebinding", "sam");
  }
});
