import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

interface World {
  url: string;
  /** What `winch ui` printed. */
  localUrl: string;
  password: string;
  kubectl: string;
  kubeconfig: string;
  /** The work tree of that application's repository. */
  checkout: string;
  markup: string;
}

if (!process.env.WINCH_WORLD) throw new Error("WINCH_WORLD is not set: run the specs with `make test-browser`");

export const world: World = JSON.parse(readFileSync(process.env.WINCH_WORLD, "utf8"));

/** Runs as the cluster's administrator, in the namespace shop. */
export function kubectl(...args: string[]): string {
  const flags = ["--kubeconfig", world.kubeconfig, "--cache-dir", `${world.kubeconfig}.cache`, "--namespace", "shop"];
  return execFileSync(world.kubectl, [...flags, ...args], { encoding: "utf8" });
}

export function setting(configMap: string, key: string): string {
  return kubectl("get", "configmap", configMap, "-o", `jsonpath={.data.${key}}`);
}

export function editByHand(configMap: string, data: Record<string, string>) {
  kubectl("patch", "configmap", configMap, "--field-manager=kubectl-edit", "-p", JSON.stringify({ data }));
}

interface Release {
  replicas?: number;
  /** Gives the PreSync hook no pod, so that it goes on running. */
  held?: boolean;
  /** Leaves out the Service. */
  serviceless?: boolean;
}

function git(...args: string[]): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  return execFileSync("git", args, { cwd: world.checkout, env, encoding: "utf8" });
}

/** Commits checkout's first release with a new version, and has its source polled. */
export function release({ replicas = 1, held = false, serviceless = false }: Release = {}) {
  const version = `4.${git("rev-list", "--count", "HEAD").trim()}.1`;
  const first = git("rev-list", "--max-parents=0", "HEAD").trim();
  for (const file of ["checkout/workload.yaml", "checkout/hooks.yaml"]) {
    const documents = git("show", `${first}:${file}`)
      .replaceAll("4.1.0", version)
      .replace("replicas: 1", `replicas: ${replicas}`)
      .replace("PreSync}\nspec:", `$&\n  parallelism: ${held ? 0 : 1}`)
      .split("---\n");
    const kept = documents.filter((document) => !(serviceless && document.includes("kind: Service\n")));
    writeFileSync(join(world.checkout, file), kept.join("---\n"));
  }
  git("commit", "--all", "--author", "Noor Haddad <noor@example.com>", "--message", `Release checkout ${version}`);
  git("push", "--quiet", "origin");
  kubectl("annotate", "--overwrite", "gitrepository", "checkout", `reconcile.fluxcd.io/requestedAt=${version}`);
  return { version, commit: git("rev-parse", "--short=7", "HEAD").trim() };
}
