import { expect, row, test } from "./test.ts";

const folder = "../../docs/images";

test("the pictures in the README", async ({ page, visit }) => {
  await visit("ada", "/");
  await expect(row(page, "payments")).toContainText("Failing");
  await page.mouse.move(0, 0);
  await page.screenshot({ path: `${folder}/overview.png`, animations: "disabled" });

  await page.emulateMedia({ colorScheme: "dark" });
  await row(page, "payments").getByRole("link").click();
  await expect(page.locator(".vertex.troubled").first()).toBeVisible();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: `${folder}/application.png`, animations: "disabled" });
});
