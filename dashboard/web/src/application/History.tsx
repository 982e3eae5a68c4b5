import type { ApplicationDetail, SyncRecord } from "../gen/dashboard_pb";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { Empty, Notice } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Ago, duration, Nothing, Revision } from "../ui/Values";

const triggers: Record<string, string> = {
  Auto: "Automatic",
  AutoRollback: "Automatic rollback",
  InSync: "Already in sync",
};

interface Props {
  detail: ApplicationDetail;
  onRollback: (to: SyncRecord) => void;
  onShow: (sync: SyncRecord) => void;
}

export function History({ detail: { syncs, abilities, rollbackObstacle }, onRollback, onShow }: Props) {
  if (syncs.length === 0) return <Empty icon="clock" title="It has not been synced yet" />;
  const offered = (sync: SyncRecord) => abilities?.operate && sync.returnable && sync !== syncs[0];
  const columns: Column<SyncRecord>[] = [
    {
      name: "id",
      head: "Sync",
      cell: (sync) => (
        <button type="button" className="row-link" aria-label={`Sync #${sync.id}`} onClick={() => onShow(sync)}>
          #{String(sync.id)}
        </button>
      ),
    },
    { name: "result", head: "Result", cell: (sync) => <Badge of={sync.result} /> },
    {
      name: "commit",
      head: "Commit",
      cell: (sync) => (
        <>
          {sync.subject && <p className="wrap">{sync.subject}</p>}
          <p className="minor">
            <Revision of={sync.revision} />
            {sync.author && ` by ${sync.author}`}
          </p>
          {sync.result === "Failed" && <p className="minor">{sync.message}</p>}
        </>
      ),
    },
    {
      name: "trigger",
      head: "Trigger",
      cell: (sync) =>
        [triggers[sync.trigger] ?? sync.trigger, sync.prune && "with prune", sync.partial && "some objects"]
          .filter(Boolean)
          .join(", "),
    },
    {
      name: "approver",
      head: "Approver",
      cell: (sync) => (sync.approver ? <span className="wrap">{sync.approver}</span> : <Nothing />),
    },
    {
      name: "time",
      head: "Started",
      cell: ({ startedAt, finishedAt }) => (
        <>
          <Ago time={startedAt} />
          {startedAt && finishedAt && <p className="minor">took {duration(startedAt, finishedAt)}</p>}
        </>
      ),
    },
    {
      name: "action",
      head: <span className="unseen">Actions</span>,
      cell: (sync) =>
        offered(sync) && (
          <Button
            icon="undo"
            aria-label={`Roll back to #${sync.id}`}
            disabled={rollbackObstacle !== ""}
            onClick={() => onRollback(sync)}
          >
            Roll back
          </Button>
        ),
    },
  ];
  return (
    <>
      {rollbackObstacle && syncs.some(offered) && (
        <Notice tone="quiet">It cannot be rolled back now. {rollbackObstacle}.</Notice>
      )}
      <Table label="History" className="history" columns={columns} rows={syncs} keyOf={(sync) => String(sync.id)} />
    </>
  );
}
