import { create, toBinary } from "@bufbuild/protobuf";
import { Attention, WatchApplicationsResponseSchema } from "../src/gen/dashboard_pb.ts";
import { expect, row, test } from "./test.ts";

const count = 3000;
const refTo = (index: number) => ({ kind: "Kustomization", namespace: "shop", name: `app-${1000 + index}` });

// Only the benchmark puts thousands in a cluster. Here, the page is handed a stream that has them.
test("thousands can be scrolled, searched and drawn", async ({ page, visit }) => {
  const changed = Array.from({ length: count }, (_, index) => ({
    ref: refTo(index),
    uid: String(index),
    attention: index === 2500 ? Attention.FAILING : Attention.UNSPECIFIED,
    sources: [{ kind: "GitRepository", namespace: "shop", name: "shop" }],
    // The first ten are a cycle.
    dependsOn: [refTo(index < 10 ? (index + 1) % 10 : index % 10)],
  }));
  const message = toBinary(
    WatchApplicationsResponseSchema,
    create(WatchApplicationsResponseSchema, { snapshot: true, changed }),
  );
  const envelope = Buffer.concat([Buffer.alloc(5), message]);
  envelope.writeUInt32BE(message.length, 1);
  await page.addInitScript((encoded) => {
    const real = fetch;
    window.fetch = async (address, options) => {
      if (!String(address).endsWith("/WatchApplications")) return real(address, options);
      const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
      const body = new ReadableStream({ start: (stream) => stream.enqueue(bytes) });
      return new Response(body, { headers: { "Content-Type": "application/connect+proto" } });
    };
  }, envelope.toString("base64"));

  await visit("vic", "/");
  await expect(page.locator(".row-link").first()).toHaveText("app-3500");
  await expect(async () => {
    await page.evaluate(() => scrollTo(0, document.documentElement.scrollHeight));
    await expect(row(page, "app-3999")).toBeInViewport({ timeout: 500 });
  }).toPass();
  expect(await page.getByRole("row").count()).toBeLessThan(50);

  await page.getByRole("link", { name: "Graph" }).click();
  await expect(page.getByText("The graph has the 150 most urgent of 3,001")).toBeVisible();
  await expect(page.getByRole("button", { name: /app-3500/ })).toBeInViewport();
  await page.getByRole("searchbox").fill("app-3999");
  await expect(page.locator(".vertex")).toHaveCount(12);
});
