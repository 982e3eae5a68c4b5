import { ConnectError } from "@connectrpc/connect";
import { useState } from "react";
import { useWrite } from "../api/calls";
import { api } from "../api/client";
import type { Abilities, Application } from "../gen/dashboard_pb";
import { refOf } from "../lib/refs";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { Dialog } from "../ui/Dialog";
import { explainWrite, WriteFailure } from "../ui/States";
import { toast } from "../ui/Toast";

interface Props {
  app: Application;
  abilities: Abilities | undefined;
  onSync: () => void;
}

export function Actions({ app, abilities, onSync }: Props) {
  // Kept from the click, so that someone else's change cannot turn the question round.
  const [asked, setAsked] = useState<{ suspend: boolean }>();
  const reconciling = useWrite();
  const reconcile = () =>
    reconciling.run(() =>
      api.reconcile({ ref: app.ref }).then(
        () => toast("good", `Asked to reconcile ${refOf(app).name}.`),
        (error) => toast("bad", explainWrite(ConnectError.from(error))),
      ),
    );
  if (!abilities?.operate && !abilities?.suspend) {
    return <Badge of={{ label: "Read only", icon: "lock", tone: "quiet" }} pill />;
  }
  return (
    <div className="actions">
      {abilities.suspend && (
        <Button icon={app.suspended ? "play" : "pause"} onClick={() => setAsked({ suspend: !app.suspended })}>
          {app.suspended ? "Resume" : "Suspend"}
        </Button>
      )}
      {abilities.operate && (
        <>
          <Button icon="refresh" busy={reconciling.busy} disabled={app.suspended} onClick={reconcile}>
            Reconcile
          </Button>
          <Button icon="sync" variant="primary" disabled={app.suspended || app.deleting} onClick={onSync}>
            Sync
          </Button>
        </>
      )}
      {asked && <SuspendDialog app={app} suspend={asked.suspend} onClose={() => setAsked(undefined)} />}
    </div>
  );
}

function SuspendDialog({ app, suspend, onClose }: { app: Application; suspend: boolean; onClose: () => void }) {
  const { busy, error, run } = useWrite();
  const verb = suspend ? "Suspend" : "Resume";
  const confirm = () => run(() => api.setSuspended({ ref: app.ref, suspended: suspend }).then(onClose));
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button icon={suspend ? "pause" : "play"} variant="primary" busy={busy} onClick={confirm}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={`${verb} ${refOf(app).name}`} footer={footer} onClose={onClose}>
      <p>
        {suspend
          ? "Its objects stay as they are. Until it is resumed, no revision is applied and no drift is undone."
          : `It is reconciled at once. ${app.manual ? "A new revision still waits for approval." : "What has changed meanwhile is applied."}`}
      </p>
      <WriteFailure error={error} />
    </Dialog>
  );
}
