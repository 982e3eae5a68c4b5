import { type Application, Attention, type Component } from "../gen/dashboard_pb";
import type { IconName } from "./Icon";

export type Tone = "good" | "bad" | "warn" | "busy" | "ask" | "quiet";

/** How a state is shown. The icon and the word each tell it apart without the colour. */
export interface Look {
  label: string;
  icon: IconName;
  tone: Tone;
}

const states: Record<string, [IconName, Tone, string?]> = {
  Synced: ["check", "good"],
  OutOfSync: ["unequal", "warn", "Out of sync"],
  Healthy: ["check", "good"],
  Suspended: ["pause", "quiet"],
  Progressing: ["progress", "busy"],
  Missing: ["missing", "warn"],
  Degraded: ["cross", "bad"],
  Forbidden: ["lock", "quiet"],
  Unreadable: ["warning", "warn"],
  Ready: ["check", "good"],
  Failing: ["cross", "bad"],
  Held: ["person", "ask"],
  Waiting: ["clock", "busy"],
  Untidy: ["unequal", "warn"],
  Pending: ["ring", "quiet"],
  Running: ["progress", "busy"],
  Succeeded: ["check", "good"],
  Failed: ["cross", "bad"],
  Terminated: ["stop", "quiet"],
  Superseded: ["arrow", "quiet"],
  Skipped: ["missing", "quiet"],
  Reachable: ["check", "good"],
  Unreachable: ["cross", "bad"],
  Create: ["plus", "good"],
  Update: ["pencil", "busy"],
  Prune: ["trash", "bad"],
  Edited: ["pencil", "warn"],
  Deleted: ["trash", "warn"],
  Shared: ["copy", "warn"],
  Normal: ["info", "quiet"],
  Warning: ["warning", "warn"],
};

/** A state that this build does not know is shown as the server spells it. */
export function lookOf(state: string): Look {
  const [icon, tone, label] = states[state] ?? ["question", "quiet"];
  return { label: label ?? (state || "Unknown"), icon, tone };
}

/** The most urgent comes first. name is what an address has. */
export const attentions: (Look & { attention: Attention; name: string })[] = [
  { attention: Attention.FAILING, name: "failing", ...lookOf("Failing") },
  { attention: Attention.AWAITING_APPROVAL, name: "approval", ...lookOf("Held"), label: "Awaiting approval" },
  { attention: Attention.OUT_OF_SYNC, name: "out-of-sync", ...lookOf("OutOfSync") },
  { attention: Attention.PROGRESSING, name: "progressing", ...lookOf("Progressing") },
  { attention: Attention.SUSPENDED, name: "suspended", ...lookOf("Suspended") },
  { attention: Attention.UNSPECIFIED, name: "up-to-date", ...lookOf("Ready"), label: "Up to date" },
];

export function waitsForDependency(app: Application): boolean {
  return app.reason === "DependencyNotReady";
}

export function applicationLook(app: Application): Look {
  if (app.attention === Attention.PROGRESSING) {
    if (app.deleting) return { ...lookOf("Progressing"), label: "Deleting" };
    if (waitsForDependency(app)) return lookOf("Waiting");
    if (app.syncing) return { ...lookOf("Progressing"), label: "Syncing" };
  }
  return attentions.find((each) => each.attention === app.attention) ?? lookOf("Unknown");
}

export function componentLook({ suspended, ready }: Component): Look {
  if (suspended) return lookOf("Suspended");
  // Such a kind has no controller that would say whether it works.
  if (ready === "") return { label: "Configured", icon: "ring", tone: "quiet" };
  return lookOf({ True: "Ready", False: "Failing" }[ready] ?? "Progressing");
}

const urgencies: Record<Tone, number> = { good: 0, quiet: 0, busy: 1, warn: 2, ask: 3, bad: 4 };

/** 0 if nothing needs a look. */
export function urgencyOf(...looks: Look[]): number {
  return Math.max(0, ...looks.map((look) => urgencies[look.tone]));
}
