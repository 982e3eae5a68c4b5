import "./application.css";
import { useState } from "react";
import { Link } from "wouter";
import { applicationFeed } from "../api/feeds";
import type { Application, ApplicationDetail, SyncRecord } from "../gen/dashboard_pb";
import { useQuery } from "../lib/query";
import { graphPathOf, type Named, refOf } from "../lib/refs";
import { useStore } from "../lib/store";
import { Badge } from "../ui/Badge";
import { Button, Tabs } from "../ui/Controls";
import { Icon, KindIcon } from "../ui/Icon";
import { applicationLook } from "../ui/looks";
import { Page } from "../ui/Page";
import { Awaited, Notice, Warnings } from "../ui/States";
import { Ago, RefLinks, Revision } from "../ui/Values";
import { Actions } from "./Actions";
import { Causes } from "./Causes";
import { DiffTab } from "./DiffTab";
import { History } from "./History";
import { ObjectPanel } from "./ObjectPanel";
import { type Followed, ProgressDialog } from "./ProgressDialog";
import { Resources } from "./Resources";
import { ReviewDialog } from "./ReviewDialog";

export function ApplicationPage(ref: Named) {
  const [feed] = useState(() => applicationFeed({ ...ref }));
  const { data, error } = useStore(feed);
  return (
    <Page title={ref.name} bare>
      {data?.application ? (
        <Detail key={data.application.uid} app={data.application} detail={data} />
      ) : (
        <Awaited what={`Loading ${ref.name}`} error={error} retry={feed.retry} />
      )}
    </Page>
  );
}

function Detail({ app, detail }: { app: Application; detail: ApplicationDetail }) {
  const query = useQuery();
  const [review, setReview] = useState<{ rollbackTo?: SyncRecord }>();
  const [followed, setFollowed] = useState<Followed>();
  const { kind, namespace, name } = refOf(app);
  const tabs = [
    { value: "resources", label: "Resources" },
    { value: "diff", label: "Diff", count: detail.differences.filter((each) => !each.healed).length },
    { value: "history", label: "History" },
  ];
  const tab = tabs.find(({ value }) => value === query.get("tab"))?.value ?? "resources";
  const chosen = tab === "resources" ? query.get("object") : null;
  const latest = detail.syncs[0];
  return (
    <>
      <div className="application">
        <header className="application-head">
          <div>
            <nav className="crumbs muted" aria-label="Breadcrumbs">
              <Link href="/">Applications</Link>
              <Icon name="chevron" />
              <Link href={`/?${new URLSearchParams({ namespace })}`}>{namespace}</Link>
              <Icon name="chevron" />
              <KindIcon kind={kind} />
              {kind}
            </nav>
            <div className="application-title">
              <h1>{name}</h1>
              <Badge of={applicationLook(app)} pill />
            </div>
          </div>
          <Actions app={app} abilities={detail.abilities} onSync={() => setReview({})} />
        </header>
        <Causes detail={detail} />
        {latest?.result === "Running" && (
          <Notice
            tone="busy"
            action={<Button onClick={() => setFollowed({ id: latest.id, steps: [] })}>Show progress</Button>}
          >
            Sync #{String(latest.id)} of <Revision of={latest.revision} /> is running
            {latest.phase && `: ${latest.phase}, wave ${latest.wave}`}
          </Notice>
        )}
        <Facts app={app} />
        <Tabs name="tab" label="Sections" current={tab} tabs={tabs} />
        {tab === "resources" && (
          <>
            <Warnings of={detail.warnings} />
            <Resources nodes={detail.nodes} chosen={chosen ?? undefined} />
          </>
        )}
        {tab === "diff" && <DiffTab app={app} detail={detail} />}
        {tab === "history" && (
          <History
            detail={detail}
            onRollback={(rollbackTo) => setReview({ rollbackTo })}
            onShow={({ id }) => setFollowed({ id, steps: [] })}
          />
        )}
      </div>
      {chosen && <ObjectPanel key={chosen} app={app} detail={detail} id={chosen} />}
      {review && (
        <ReviewDialog
          app={app}
          detail={detail}
          rollbackTo={review.rollbackTo}
          onClose={() => setReview(undefined)}
          onRequested={(sync) => {
            setReview(undefined);
            setFollowed(sync);
          }}
        />
      )}
      {followed && (
        <ProgressDialog app={app} detail={detail} followed={followed} onClose={() => setFollowed(undefined)} />
      )}
    </>
  );
}

function Facts({ app }: { app: Application }) {
  const filter = (name: string, value: string) => (
    <Link href={`/?${new URLSearchParams({ [name]: value })}`}>{value}</Link>
  );
  const facts = {
    Sync: <Badge of={app.sync} />,
    Health: <Badge of={app.health} />,
    Revision: <Revision of={app.revision} />,
    Newest: (app.sync !== "Synced" || app.ready !== "True") &&
      app.targetRevision &&
      app.targetRevision !== app.revision && <Revision of={app.targetRevision} />,
    "Last sync": <Ago time={app.syncedAt} />,
    Mode: app.manual ? "Manual" : "Automatic",
    Cluster: filter("cluster", app.cluster),
    Project: app.project && filter("project", app.project),
    "Made by": app.parent && <RefLinks to={[app.parent]} />,
    "Depends on": app.dependsOn.length > 0 && <RefLinks to={app.dependsOn} />,
    Dependencies: <Link href={graphPathOf(refOf(app))}>See graph</Link>,
  };
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([term, value]) =>
          value && (
            <div key={term}>
              <dt>{term}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
