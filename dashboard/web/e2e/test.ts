import { existsSync } from "node:fs";
import { join } from "node:path";
import AxeBuilder from "@axe-core/playwright";
import { type BrowserContext, test as base, type Cookie, expect, type Page } from "@playwright/test";
import { world } from "./world.ts";

/** An admin, an operator in the namespace shop, a viewer, and someone with no role. */
type Person = "ada" | "olga" | "vic" | "sam";

const sessions = new Map<Person, Cookie[]>();

/** Goes from the sign-in page through Gitea, and back. */
export async function signInWithGitea(page: Page, person: Person) {
  await page.getByRole("link", { name: "Sign in with Gitea" }).click();
  await page.locator("#user_name").fill(person);
  await page.locator("#password").fill(world.password);
  await page.locator("#password").press("Enter");
  const [consent, account] = [page.locator("#authorize-app"), page.getByRole("button", { name: `Account: ${person}` })];
  await expect(consent.or(account)).toBeVisible();
  if (await consent.isVisible()) await consent.click();
  await expect(account).toBeVisible();
  sessions.set(person, await page.context().cookies());
}

/** Answers with the files in a folder, under the server's own headers. */
async function serveFrom(context: BrowserContext, folder: string) {
  await context.route(
    (url) => url.origin === world.url && !/^\/(auth|winch\.)/.test(url.pathname),
    async (route) => {
      const { pathname } = new URL(route.request().url());
      const path = join(folder, pathname);
      // A page that a redirect leads to is not routed, so it asks for the embedded files.
      if (pathname.startsWith("/assets/")) return existsSync(path) ? route.fulfill({ path }) : route.continue();
      const policy = (await route.fetch()).headers()["content-security-policy"] ?? "";
      return route.fulfill({ path: join(folder, "index.html"), headers: { "content-security-policy": policy } });
    },
  );
}

interface Fixtures {
  visit: (person: Person, address: string) => Promise<void>;
  /** Patterns of the console's errors that a test expects. Any other fails it. */
  tolerated: RegExp[];
}

export const test = base.extend<Fixtures>({
  baseURL: world.url,
  tolerated: [
    async ({ page, context }, use) => {
      if (process.env.WINCH_UI) await serveFrom(context, process.env.WINCH_UI);
      const errors: string[] = [];
      const tolerated: RegExp[] = [];
      const report = (text: string) => /^\/(user|login)\//.test(new URL(page.url()).pathname) || errors.push(text);
      // Chromium reports a violation of the policy here too. Gitea's pages are left out.
      page.on("console", (message) => ["error", "warning"].includes(message.type()) && report(message.text()));
      page.on("pageerror", (error) => report(error.message));
      await use(tolerated);
      expect(errors.filter((error) => !tolerated.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
  visit: async ({ page, context }, use) => {
    await use(async (person, address) => {
      const cookies = sessions.get(person);
      await context.clearCookies();
      await context.addCookies(cookies ?? []);
      await page.goto(address);
      if (cookies) return;
      await signInWithGitea(page, person);
      if (process.env.WINCH_UI) await page.reload();
    });
  },
});

/** Checks the page as it stands, in both themes. */
export async function expectAccessible(page: Page) {
  // It fades in, and has no contrast half-way.
  await expect(page.locator(".loading")).toHaveCount(0);
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
    // A theme changes only colours.
    const { violations } = await (colorScheme === "dark"
      ? axe.withRules(["color-contrast", "link-in-text-block"])
      : axe
    ).analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`),
    );
    expect.soft(found, `${page.url()} in ${colorScheme}`).toEqual([]);
  }
}

export function row(page: Page, name: string) {
  return page.getByRole("row").filter({ has: page.locator(".row-link").getByText(name, { exact: true }) });
}

export { expect };
