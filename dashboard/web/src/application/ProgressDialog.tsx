import { useWrite } from "../api/calls";
import { api } from "../api/client";
import type { Application, ApplicationDetail, Step } from "../gen/dashboard_pb";
import { refOf } from "../lib/refs";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { Dialog } from "../ui/Dialog";
import { Notice, WriteFailure } from "../ui/States";
import { Ago, duration, Revision } from "../ui/Values";
import { Progress } from "./Steps";

export interface Followed {
  /** 0 if the controller had not answered. It is then the first approved sync since after. */
  id: bigint;
  after?: bigint;
  steps: Step[];
}

interface Props {
  app: Application;
  detail: ApplicationDetail;
  followed: Followed;
  onClose: () => void;
}

export function ProgressDialog({ app, detail, followed: { id, after = 0n, steps }, onClose }: Props) {
  const { busy, error, run } = useWrite();
  const sync = detail.syncs.findLast((each) => (id ? each.id === id : each.id > after && each.approver));
  const running = sync?.result === "Running";
  const footer = (
    <>
      <WriteFailure error={error} />
      <span className="muted lead">{running && "It goes on if you close this."}</span>
      {running && detail.abilities?.operate && (
        <Button icon="stop" variant="danger" busy={busy} onClick={() => run(() => api.terminate({ ref: app.ref }))}>
          Terminate
        </Button>
      )}
      <Button onClick={onClose}>Done</Button>
    </>
  );
  const subtitle = sync && (
    <>
      <Revision of={sync.revision} /> {sync.subject}
    </>
  );
  return (
    <Dialog
      title={`Sync ${sync ? `#${sync.id} ` : ""}of ${refOf(app).name}`}
      subtitle={subtitle}
      footer={footer}
      onClose={onClose}
    >
      {sync ? (
        <>
          <p className="refs" role="status">
            <Badge of={sync.result} pill />
            <span className="muted">
              {sync.approver ? `Approved by ${sync.approver}, started ` : "Started "}
              <Ago time={sync.startedAt} />
              {sync.startedAt && sync.finishedAt && `, took ${duration(sync.startedAt, sync.finishedAt)}`}
              {running && sync.phase && `, now at ${sync.phase}, wave ${sync.wave}`}
            </span>
          </p>
          {(sync.message || running) && <p className="wrap">{sync.message || app.message}</p>}
          <Progress steps={steps} sync={sync} />
        </>
      ) : (
        <Notice tone="busy">
          The request stands, and its controller has not begun the sync yet. {!id && app.message}
        </Notice>
      )}
    </Dialog>
  );
}
