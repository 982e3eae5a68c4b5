import { useState } from "react";
import { useRead, useWrite } from "../api/calls";
import { api } from "../api/client";
import { Differences } from "../diff/Differences";
import { Reported } from "../diff/Reported";
import type { Application, ApplicationDetail, Difference, SyncRecord } from "../gen/dashboard_pb";
import { qualified, refOf } from "../lib/refs";
import { withItems } from "../lib/sets";
import { counted } from "../lib/text";
import { Badge } from "../ui/Badge";
import { Button, Check } from "../ui/Controls";
import { Dialog } from "../ui/Dialog";
import { lookOf } from "../ui/looks";
import { Empty, Loading, Notice, Warnings, WriteFailure } from "../ui/States";
import { Revision } from "../ui/Values";
import type { Followed } from "./ProgressDialog";
import { Plan } from "./Steps";

interface Props {
  app: Application;
  detail: ApplicationDetail;
  /** Without it, this is a sync of the newest revision. */
  rollbackTo: SyncRecord | undefined;
  onRequested: (sync: Followed) => void;
  onClose: () => void;
}

/** Shows a diff, and approves exactly that. The diff never changes under the reader: only they ask for another. */
export function ReviewDialog({ app, detail, rollbackTo, onRequested, onClose }: Props) {
  const ref = refOf(app);
  const [prune, setPrune] = useState(false);
  const [dryRun, setDryRun] = useState(false);
  // Once there is a choice, an object that a later diff adds is not in it.
  const [choice, setChoice] = useState<ReadonlySet<string>>();
  const [basis, setBasis] = useState({ app, differences: detail.differences });
  const read = useRead((signal) => api.getDiff({ ref, prune, rollbackTo: rollbackTo?.id }, { signal }), String(prune));
  const write = useWrite();

  const diff = read.data;
  const differences = diff?.differences ?? [];
  const chosen = differences.filter((each) => !choice || choice.has(each.id));
  const partial = choice !== undefined;
  const isRelease = ref.kind === "HelmRelease";
  const outdated =
    app.generation !== basis.app.generation || (!rollbackTo && app.targetDigest !== basis.app.targetDigest);
  // Someone who may approve but not compare can still approve what the controller reports.
  const blind = read.error && !rollbackTo && !prune && !partial;
  const pin =
    diff ??
    (blind
      ? { revision: basis.app.targetRevision, digest: basis.app.targetDigest, generation: basis.app.generation }
      : undefined);
  // An empty digest would mean the newest render, and an empty list every object. Helm returns to what it stored, which has no digest.
  const pinned = isRelease && rollbackTo ? pin !== undefined : Boolean(pin?.digest);
  const approvable = !read.loading && pinned && (!partial || chosen.length > 0);

  function compare(asDryRun: boolean) {
    setBasis({ app, differences: detail.differences });
    setDryRun(asDryRun);
    read.reload();
  }

  function choose(ids: string[], on: boolean) {
    setChoice(withItems(new Set(chosen.map((each) => each.id)), ids, on));
  }

  // A new round, since an earlier answer to the same question must not pass for the one that is on its way.
  function choosePrune(on: boolean) {
    setPrune(on);
    compare(dryRun);
  }

  async function approve() {
    if (!pin) return;
    const { revision, digest, generation } = pin;
    const resources = partial ? chosen.map((each) => each.id) : [];
    const { sync } = await (rollbackTo
      ? api.rollback({ ref, to: rollbackTo.id, digest, generation, prune })
      : api.sync({ ref, revision, digest, generation, prune, resources }));
    onRequested({ id: sync, after: detail.syncs[0]?.id, steps: partial ? [] : (diff?.steps ?? []) });
  }

  const choosable = !rollbackTo && !isRelease;
  const changing = chosen.filter((each) => !each.kept);
  const deletions = changing.filter((each) => each.kind === "Prune").length;
  const verb = rollbackTo ? "Roll back" : partial ? `Sync ${counted(chosen.length, "object")}` : "Approve and sync";
  const footer = (
    <>
      <WriteFailure error={write.error} />
      <span className="lead">
        {!(isRelease && rollbackTo) && (
          <Check checked={prune} disabled={write.busy} onChange={choosePrune}>
            <span>
              Prune <span className="muted">what has left the source, even if the spec turns that off</span>
            </span>
          </Check>
        )}
      </span>
      <Button onClick={onClose}>Cancel</Button>
      <Button busy={read.loading || write.busy} onClick={() => compare(true)}>
        Dry run
      </Button>
      <Button
        icon={rollbackTo ? "undo" : "sync"}
        variant={deletions > 0 || blind ? "danger" : "primary"}
        disabled={!approvable}
        busy={write.busy}
        onClick={() => write.run(approve)}
      >
        {blind ? "Sync without a diff" : verb}
      </Button>
    </>
  );
  const subtitle = (
    <>
      {ref.kind} {qualified(ref)} on {app.cluster}
      {pin && (
        <>
          , to <Revision of={pin.revision} />
        </>
      )}
      {rollbackTo?.subject && `: ${rollbackTo.subject}`}
    </>
  );
  const title = rollbackTo ? `Roll back ${ref.name} to #${rollbackTo.id}` : `Sync ${ref.name}`;
  return (
    <Dialog wide title={title} subtitle={subtitle} footer={footer} onClose={onClose}>
      {outdated && (
        <Notice tone="warn" action={<Button onClick={() => compare(false)}>Compare again</Button>}>
          It has changed since this diff was made. An approval covers only what is shown here.
        </Notice>
      )}
      {read.loading && <Loading what="Rendering, and asking the API server for a dry run" />}
      {!read.loading && read.error && (
        <Reported error={read.error} differences={rollbackTo ? [] : basis.differences} retry={() => compare(false)} />
      )}
      {!read.loading && diff && (
        <>
          {dryRun && <DryRun differences={chosen} />}
          <Warnings of={diff.warnings} />
          {rollbackTo && (
            <Notice tone="quiet">
              That revision is rendered with today's spec. The cluster stays there until a commit changes the render, or
              someone syncs.
            </Notice>
          )}
          {partial ? (
            <Notice tone="quiet">A sync of some objects runs no hooks, and cannot be rolled back to.</Notice>
          ) : (
            <Plan steps={diff.steps} />
          )}
          {differences.length === 0 && !partial ? (
            <Empty icon="check" title="No object would change">
              A sync still runs the hooks, if there are any.
            </Empty>
          ) : (
            <div className="toolbar">
              {choosable && (
                <Check
                  checked={!partial}
                  mixed={partial && chosen.length > 0}
                  onChange={(on) => setChoice(on ? undefined : new Set())}
                >
                  All objects
                </Check>
              )}
              <span className="muted push">
                {counted(changing.length, "object")} to change{deletions > 0 && `, ${deletions} of them to prune`}
              </span>
            </div>
          )}
          <Differences
            differences={differences}
            chooser={(each) =>
              choosable && (
                <Check
                  aria-label={`Include ${refOf(each).kind} ${refOf(each).name}`}
                  checked={!choice || choice.has(each.id)}
                  onChange={(on) => choose([each.id], on)}
                />
              )
            }
            verdict={(each) => dryRun && each.problem && <Badge of={{ ...lookOf("Failed"), label: "Refused" }} />}
          />
        </>
      )}
    </Dialog>
  );
}

function DryRun({ differences }: { differences: Difference[] }) {
  const refused = differences.filter((each) => each.problem).length;
  return (
    <Notice tone={refused > 0 ? "bad" : "good"}>
      <strong>Dry run:</strong> the API server refuses {refused || "none"} of {counted(differences.length, "change")}.
      Nothing was requested or changed.
    </Notice>
  );
}
