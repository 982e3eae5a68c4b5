import "./overview.css";
import { useMemo, useState } from "react";
import { applications } from "../api/feeds";
import { type Application, Attention } from "../gen/dashboard_pb";
import { setQuery, useQuery } from "../lib/query";
import { pathOf, refOf } from "../lib/refs";
import { withItems } from "../lib/sets";
import { useStore } from "../lib/store";
import { classes, counted, shortRevision } from "../lib/text";
import { Badge } from "../ui/Badge";
import { Button, Check, Filter, Search } from "../ui/Controls";
import { applicationLook, attentions, lookOf } from "../ui/looks";
import { Page } from "../ui/Page";
import { Awaited, Empty, NoMatch, Warnings } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Ago, Identity, Revision } from "../ui/Values";
import { type Bulk, BulkDialog } from "./BulkDialog";
import { facets, matching, mostUrgentFirst, parameters } from "./filters";

export function Overview() {
  const { data, error } = useStore(applications);
  const byKey = data?.byKey;
  const all = useMemo(() => mostUrgentFirst(byKey?.values() ?? []), [byKey]);
  const clusters = new Set(all.map((app) => app.cluster)).size;
  const about = all.length > 0 && `${counted(all.length, "application")} on ${counted(clusters, "cluster")}`;
  return (
    <Page title="Applications" about={about}>
      {data ? (
        <Warnings of={data.warnings} />
      ) : (
        <Awaited what="Loading the applications" error={error} retry={applications.retry} />
      )}
      {all.length > 0 && <Fleet all={all} />}
      {data && all.length === 0 && (
        <Empty icon="grid" title="No applications to show">
          There is no Kustomization, HelmRelease or Application that you may read. Make one with{" "}
          <code>winch create</code>, or ask an administrator for the role <code>winch-dashboard-viewer</code>.
        </Empty>
      )}
    </Page>
  );
}

const columns: Column<Application>[] = [
  { name: "name", head: "Application", cell: (app) => <Identity of={refOf(app)} href={pathOf(refOf(app))} /> },
  {
    name: "status",
    head: "Status",
    cell: (app) => (
      <>
        <Badge of={applicationLook(app)} />
        {app.attention > Attention.SUSPENDED && (
          <span className="line minor" title={app.message}>
            {shortRevision(app.message)}
          </span>
        )}
      </>
    ),
  },
  { name: "sync", head: "Sync", cell: (app) => <Badge of={app.sync} /> },
  { name: "health", head: "Health", cell: (app) => <Badge of={app.health} /> },
  {
    name: "revision",
    head: "Revision",
    cell: (app) => (
      <span className="line">
        <Revision of={app.revision} />
      </span>
    ),
  },
  {
    name: "cluster",
    head: "Cluster",
    cell: (app) => (
      <>
        <span className="line" title={app.cluster}>
          {app.cluster}
        </span>
        {app.project && <span className="line minor">Project {app.project}</span>}
      </>
    ),
  },
  { name: "time", head: "Last sync", cell: (app) => <Ago time={app.syncedAt} /> },
];

function Fleet({ all }: { all: Application[] }) {
  const query = useQuery();
  const [selection, setSelection] = useState<ReadonlySet<string>>(new Set());
  const [bulk, setBulk] = useState<Bulk>();
  const found = useMemo(() => matching(all, query), [all, query]);
  const status = attentions.find((each) => each.name === query.get("status"));
  const rows = status ? found.filter((app) => app.attention === status.attention) : found;
  // What a filter hides is never acted on.
  const selected = rows.filter((app) => selection.has(app.uid));
  const select = (apps: Application[], on: boolean) =>
    setSelection(
      withItems(
        selection,
        apps.map((app) => app.uid),
        on,
      ),
    );
  const selector: Column<Application> = {
    name: "select",
    head: (
      <Check
        aria-label="Select all that match"
        checked={selected.length === rows.length}
        mixed={selected.length > 0 && selected.length < rows.length}
        onChange={(on) => select(rows, on)}
      />
    ),
    cell: (app) => (
      <Check
        aria-label={`Select ${refOf(app).name}`}
        checked={selection.has(app.uid)}
        onChange={(on) => select([app], on)}
      />
    ),
  };
  return (
    <>
      <Counts apps={found} chosen={status?.name} />
      <div className="toolbar">
        <Search label="Search applications" />
        {facets.map(({ name, label, of }) => (
          <Filter
            key={name}
            name={name}
            label={label}
            values={all.map(of)}
            spell={name === "sync" ? (state) => lookOf(state).label : undefined}
          />
        ))}
        <span className="muted push" role="status">
          {rows.length < all.length && `${rows.length.toLocaleString("en")} of ${all.length.toLocaleString("en")}`}
        </span>
      </div>
      {selected.length > 0 && (
        <section className="selection card" aria-label="Selection">
          <strong>{selected.length.toLocaleString("en")} selected</strong>
          <Button icon="refresh" onClick={() => setBulk({ action: "Reconcile", apps: selected })}>
            Reconcile
          </Button>
          <Button icon="sync" variant="primary" onClick={() => setBulk({ action: "Sync", apps: selected })}>
            Sync
          </Button>
          <Button
            icon="close"
            variant="plain"
            aria-label="Clear the selection"
            onClick={() => setSelection(new Set())}
          />
        </section>
      )}
      {rows.length > 0 ? (
        <Table
          label="Applications"
          className="fleet"
          columns={[selector, ...columns]}
          rows={rows}
          keyOf={(app) => app.uid}
          marked={(app) => selection.has(app.uid)}
        />
      ) : (
        <NoMatch parameters={parameters} />
      )}
      {bulk && <BulkDialog {...bulk} onClose={() => setBulk(undefined)} />}
    </>
  );
}

function Counts({ apps, chosen }: { apps: Application[]; chosen: string | undefined }) {
  return (
    <section className="counts" aria-label="Counts by status">
      {attentions.map((each) => {
        const count = apps.filter((app) => app.attention === each.attention).length;
        return (
          <button
            key={each.name}
            type="button"
            className={classes("card", `tone-${count > 0 ? each.tone : "quiet"}`, count === 0 && "none")}
            aria-pressed={each.name === chosen}
            onClick={() => setQuery({ status: each.name === chosen ? "" : each.name })}
          >
            <Badge of={count > 0 ? each : { ...each, tone: "quiet" }} />
            <strong>{count.toLocaleString("en")}</strong>
          </button>
        );
      })}
    </section>
  );
}
