import { useRead } from "../api/calls";
import { api } from "../api/client";
import { Differences } from "../diff/Differences";
import { Reported } from "../diff/Reported";
import type { Application, ApplicationDetail } from "../gen/dashboard_pb";
import { counted } from "../lib/text";
import { Button } from "../ui/Controls";
import { Empty, Loading, Warnings } from "../ui/States";
import { Revision } from "../ui/Values";

/** Changes whenever the controller's status suggests that a diff would. */
export function comparisonVersion(app: Application, { differences, syncs }: ApplicationDetail): string {
  const found = differences.map((each) => [each.id, each.kind, each.fields, each.healed, each.time?.seconds]);
  return [app.generation, app.targetDigest, app.sync, syncs[0]?.id, syncs[0]?.result, found].join();
}

export function DiffTab({ app, detail }: { app: Application; detail: ApplicationDetail }) {
  const { data, error, loading, reload } = useRead(
    (signal) => api.getDiff({ ref: app.ref }, { signal }),
    comparisonVersion(app, detail),
  );
  if (error) return <Reported error={error} differences={detail.differences} retry={reload} />;
  if (!data) return <Loading what="Rendering, and comparing with the cluster" />;
  const healed = detail.differences.filter((each) => each.healed);
  return (
    <>
      <div className="toolbar">
        <p className="muted">
          The cluster against <Revision of={data.revision} />
          {data.differences.length > 0 && `: ${counted(data.differences.length, "object")} to change`}
        </p>
        <span className="push" />
        <Button icon="refresh" busy={loading} onClick={reload}>
          Compare again
        </Button>
      </div>
      <Warnings of={data.warnings} />
      {data.differences.length === 0 && (
        <Empty icon="check" title="No differences">
          A sync would change no object.
        </Empty>
      )}
      <Differences differences={data.differences} />
      {healed.length > 0 && <h2>Drift that was undone</h2>}
      <Differences differences={healed} />
    </>
  );
}
