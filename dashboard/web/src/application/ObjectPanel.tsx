import "./panel.css";
import { useEffect, useRef } from "react";
import { Link } from "wouter";
import { useRead } from "../api/calls";
import { api, explain } from "../api/client";
import type { Application, ApplicationDetail, Event, GetResourceResponse, Node } from "../gen/dashboard_pb";
import { pushQuery, useQuery } from "../lib/query";
import { hasPage, pathOf, refOf } from "../lib/refs";
import { Badge, Badges } from "../ui/Badge";
import { Button, Tabs } from "../ui/Controls";
import { KindIcon } from "../ui/Icon";
import { Scroller } from "../ui/Scroller";
import { Empty, Loading, Notice } from "../ui/States";
import { Ago } from "../ui/Values";
import { comparisonVersion } from "./DiffTab";
import { Logs } from "./Logs";
import { looksOf } from "./Resources";
import { Yaml } from "./Yaml";

interface Props {
  app: Application;
  detail: ApplicationDetail;
}

const close = () => pushQuery({ object: "", pane: "", container: "" });

export function ObjectPanel({ id, ...props }: Props & { id: string }) {
  const node = props.detail.nodes.find((each) => each.id === id);
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus({ preventScroll: true });
    return () => {
      if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus();
    };
  }, []);
  const ref = node && refOf(node);
  return (
    <aside
      ref={panel}
      className="panel"
      tabIndex={-1}
      aria-label="Object"
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <header>
        {node && ref && (
          <div>
            <p className="crumbs muted">
              <KindIcon kind={ref.kind} />
              {[ref.kind, ref.namespace].filter(Boolean).join(" · ")}
            </p>
            <h2>{ref.name}</h2>
            <p className="refs">
              <Badges of={looksOf(node)} />
              {node.summary && <span className="muted wrap">{node.summary}</span>}
              {hasPage(ref) && node.role !== "application" && <Link href={pathOf(ref)}>Open its page</Link>}
            </p>
            {node.message && <p className="minor">{node.message}</p>}
          </div>
        )}
        <Button icon="close" variant="plain" aria-label="Close the panel" onClick={close} />
      </header>
      {node ? (
        <Panes node={node} {...props} />
      ) : (
        <Empty icon="missing" title="This object is not in the tree">
          It may have been deleted or replaced.
        </Empty>
      )}
    </aside>
  );
}

function Panes({ app, detail, node }: Props & { node: Node }) {
  const version = [node.sync, node.health, node.summary, node.message, node.gap, comparisonVersion(app, detail)].join();
  const { data, error, loading, reload } = useRead(
    (signal) => api.getResource({ application: app.ref, resource: node.ref }, { signal }),
    version,
  );
  const tabs = [
    { value: "live", label: "Live" },
    { value: "desired", label: "Desired" },
    { value: "events", label: "Events", count: data?.events.length },
    ...(node.containers.length > 0 ? [{ value: "logs", label: "Logs" }] : []),
  ];
  const wanted = useQuery().get("pane");
  const pane = tabs.find(({ value }) => value === wanted)?.value ?? "live";
  return (
    <>
      <div className="panel-tabs">
        <Tabs name="pane" label="About the object" current={pane} tabs={tabs} />
        {pane !== "logs" && (
          <Button icon="refresh" variant="plain" aria-label="Read it again" busy={loading} onClick={reload} />
        )}
      </div>
      {pane === "logs" && <Logs app={app} pod={node} />}
      {pane !== "logs" && data && <Pane pane={pane} resource={data} />}
      {pane !== "logs" && !data && (error ? <Notice tone="warn">{explain(error)}</Notice> : <Loading what="Reading" />)}
    </>
  );
}

function Pane({ pane, resource }: { pane: string; resource: GetResourceResponse }) {
  if (pane === "events") return <Events events={resource.events} note={resource.eventsNote} />;
  const [yaml, note] =
    pane === "live" ? [resource.liveYaml, resource.liveNote] : [resource.desiredYaml, resource.desiredNote];
  if (!yaml) {
    return (
      <Empty icon="file" title={`No ${pane} YAML`}>
        {note}
      </Empty>
    );
  }
  return (
    <>
      {note && <Notice tone="quiet">{note}</Notice>}
      <Yaml key={pane} label={`The ${pane} YAML`} text={yaml} />
    </>
  );
}

function Events({ events, note }: { events: Event[]; note: string }) {
  if (events.length === 0) {
    return (
      <Empty icon="bell" title="No events">
        {note || "Kubernetes keeps events for an hour by default."}
      </Empty>
    );
  }
  return (
    <Scroller className="events" label="Events">
      {note && <Notice tone="quiet">{note}</Notice>}
      <ul className="rows">
        {events.map((event, index) => (
          <li key={index}>
            <Badge of={event.type} />
            <strong>{event.reason}</strong>
            <span className="muted push">
              {event.count > 1 && `${event.count} times, `}
              <Ago time={event.time} />
            </span>
            <p className="wrap">{event.message}</p>
          </li>
        ))}
      </ul>
    </Scroller>
  );
}
