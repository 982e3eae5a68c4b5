import { ConnectError } from "@connectrpc/connect";
import { memo, useEffect, useRef, useState } from "react";
import { api, isRefusal } from "../api/client";
import type { Application } from "../gen/dashboard_pb";
import { refOf } from "../lib/refs";
import { counted } from "../lib/text";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { Dialog } from "../ui/Dialog";
import { type Look, lookOf } from "../ui/looks";
import { explainWrite } from "../ui/States";
import { Revision } from "../ui/Values";

// The page's streams need some of the browser's six connections.
const concurrentRequests = 3;

/** apps are as they were when the dialog opened, so what it shows is what it requests. */
export interface Bulk {
  action: "Reconcile" | "Sync";
  apps: Application[];
}

interface Outcome {
  look: Look;
  message?: string;
}

const explanations = {
  Reconcile:
    "Each is verified from scratch, and its sources are polled. One that syncs automatically applies what is new.",
  Sync: "Each is approved at the revision below, without a look at its diff, and refused if its render has changed since. Hooks run, drift is undone, and a rollback's hold ends. Nothing is pruned that its spec would not prune.",
};

function obstacle(action: Bulk["action"], app: Application): string | undefined {
  if (app.suspended) return "It is suspended.";
  if (action === "Sync" && app.deleting) return "It is being deleted.";
  // A request without a digest would approve whatever is newest by then.
  if (action === "Sync" && !app.targetDigest) return "It has no render to approve.";
  return undefined;
}

async function request(action: Bulk["action"], app: Application): Promise<Outcome> {
  const { ref, targetRevision: revision, targetDigest: digest, generation } = app;
  const look = { ...lookOf("Succeeded"), label: "Requested" };
  try {
    if (action === "Reconcile") {
      await api.reconcile({ ref });
      return { look };
    }
    const { sync } = await api.sync({ ref, revision, digest, generation });
    return sync ? { look: { ...look, label: "Started" } } : { look, message: "Its controller has not answered yet." };
  } catch (failure) {
    const error = ConnectError.from(failure);
    return {
      look: { ...lookOf("Failed"), label: isRefusal(error) ? "Refused" : "Failed" },
      message: explainWrite(error),
    };
  }
}

export function BulkDialog({ action, apps, onClose }: Bulk & { onClose: () => void }) {
  const [stage, setStage] = useState<"asking" | "running" | "done">("asking");
  const [outcomes, setOutcomes] = useState<ReadonlyMap<Application, Outcome>>(new Map());
  const queue = useRef<Application[]>([]);
  const eligible = apps.filter((app) => !obstacle(action, app));
  const stop = () => void queue.current.splice(0);
  useEffect(() => () => void queue.current.splice(0), []);

  async function start() {
    queue.current = [...eligible];
    setStage("running");
    async function work() {
      const app = queue.current.shift();
      if (!app) return;
      const outcome = await request(action, app);
      setOutcomes((known) => new Map(known).set(app, outcome));
      await work();
    }
    await Promise.all(Array.from({ length: concurrentRequests }, work));
    setStage("done");
  }

  const failed = [...outcomes.values()].filter((outcome) => outcome.look.tone === "bad").length;
  const left = stage === "done" ? apps.length - outcomes.size : apps.length - eligible.length;
  const tally = [
    stage !== "asking" && `${outcomes.size - failed} of ${eligible.length} requested`,
    failed > 0 && `${failed} failed`,
    left > 0 && `${left} skipped`,
  ];
  const footer = (
    <>
      <span className="muted lead" role="status">
        {tally.filter(Boolean).join(", ")}
      </span>
      <Button onClick={stage === "running" ? stop : onClose}>
        {{ asking: "Cancel", running: "Stop", done: "Done" }[stage]}
      </Button>
      {stage === "asking" && (
        <Button variant="primary" disabled={eligible.length === 0} onClick={start}>
          {action} {counted(eligible.length, "application")}
        </Button>
      )}
    </>
  );
  return (
    <Dialog title={`${action} ${counted(apps.length, "application")}`} footer={footer} onClose={onClose}>
      <p className="muted">{explanations[action]}</p>
      <ul className="card rows bulk">
        {apps.map((app) => (
          <Item key={app.uid} action={action} app={app} outcome={outcomes.get(app)} stage={stage} />
        ))}
      </ul>
    </Dialog>
  );
}

interface ItemProps {
  action: Bulk["action"];
  app: Application;
  outcome: Outcome | undefined;
  stage: string;
}

const Item = memo(function Item({ action, app, outcome, stage }: ItemProps) {
  const { kind, namespace, name } = refOf(app);
  const why = obstacle(action, app);
  const unsent = why || stage === "done" ? "Skipped" : stage === "running" && "Pending";
  const look = outcome?.look ?? unsent;
  const message = outcome?.message ?? why;
  return (
    <li>
      <span>
        <strong className="line">{name}</strong>
        <span className="line minor">
          {kind} · {namespace} · {app.cluster}
        </span>
      </span>
      {action === "Sync" && !why && <Revision of={app.targetRevision} />}
      {look && <Badge of={look} />}
      {message && <p className="minor">{message}</p>}
    </li>
  );
});
