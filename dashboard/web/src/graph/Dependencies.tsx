import { useMemo } from "react";
import { Link } from "wouter";
import { reconnect } from "../api/feed";
import { applications, components } from "../api/feeds";
import { pushQuery, setQuery, useQuery } from "../lib/query";
import { hasPage, pathOf, qualified } from "../lib/refs";
import { useStore } from "../lib/store";
import { Badges } from "../ui/Badge";
import { Button, Check } from "../ui/Controls";
import { Page } from "../ui/Page";
import { Awaited, Empty, Notice, Warnings } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Identity, RefLinks } from "../ui/Values";
import { fleetVertices } from "./fleet";
import { Graph } from "./Graph";
import { type Inlet, outlets, reach, upstream, urgency, type Vertex } from "./vertices";

const lines = { dependency: "Is needed by", blocks: "Holds up", parent: "Made", source: "Is read by" };

const legend = (
  <ul className="legend" aria-label="Lines, from left to right">
    {Object.entries(lines).map(([name, label]) => (
      <li key={name}>
        <svg viewBox="0 0 24 6" aria-hidden="true">
          <path className={`edge-${name}`} d="M0 3h24" />
        </svg>
        {label}
      </li>
    ))}
  </ul>
);

/** The vertex, all that leads to it, and all that it leads to. */
function chainOf(vertices: Vertex[], focus: Vertex): Vertex[] {
  const after = outlets(vertices);
  const [up, down] = [reach(focus, upstream(vertices)), reach(focus, (vertex) => after.get(vertex.id) ?? [])];
  return vertices.filter((vertex) => up.has(vertex) || down.has(vertex));
}

export function Dependencies() {
  const apps = useStore(applications);
  const { data: others, error } = useStore(components);
  const query = useQuery();
  const [focusId, sources] = [query.get("focus"), query.get("sources") !== "off"];
  const byKey = apps.data?.byKey;
  const all = useMemo(
    () => byKey && others && fleetVertices(byKey, others.components, sources),
    [byKey, others, sources],
  );
  const focus = all?.find((vertex) => vertex.id === focusId);
  const vertices = useMemo(() => (all && focus ? chainOf(all, focus) : all), [all, focus]);

  const showAll = <Button onClick={() => pushQuery({ focus: "" })}>Show everything</Button>;
  return (
    <Page title="Dependencies" about="What waits on what, across kinds. Choose one to see only its chain.">
      <Warnings of={[...(apps.data?.warnings ?? []), ...(others?.warnings ?? [])]} />
      {!all && <Awaited what="Loading the applications" error={apps.error ?? error} retry={reconnect} />}
      {all?.length === 0 && (
        <Empty icon="graph" title="Nothing to draw">
          There is no application that you may read.
        </Empty>
      )}
      {all && focusId && !focus && (
        <Notice tone="quiet" action={showAll}>
          No application that you may read uses {focusId}.
        </Notice>
      )}
      {focus && (
        <Notice tone="quiet" action={showAll}>
          The chain of {focus.ref.kind}{" "}
          {hasPage(focus.ref) ? <Link href={pathOf(focus.ref)}>{qualified(focus.ref)}</Link> : qualified(focus.ref)}
          {urgency(focus) > 0 && focus.message && <p className="muted">{focus.message}</p>}
        </Notice>
      )}
      {all && vertices && all.length > 0 && (
        <Graph
          noun="applications and sources"
          vertices={vertices}
          chosen={focus?.id}
          scope={`${focus?.id} ${sources}`}
          onChoose={(vertex) => pushQuery({ focus: vertex.id, q: "" })}
          legend={legend}
          list={(matching) => <List all={all} rows={matching} />}
          tools={
            <Check checked={sources} onChange={(on) => setQuery({ sources: on ? "" : "off" })}>
              Sources
            </Check>
          }
        />
      )}
    </Page>
  );
}

function List({ all, rows }: { all: Vertex[]; rows: Vertex[] }) {
  const columns = useMemo((): Column<Vertex>[] => {
    const [before, after] = [upstream(all), outlets(all)];
    const linked = (wanted: (inlet: Inlet) => boolean | undefined) => (vertex: Vertex) => (
      <RefLinks to={before({ ...vertex, inlets: vertex.inlets.filter(wanted) }).map((each) => each.ref)} />
    );
    return [
      { name: "name", head: "Name", cell: ({ ref }) => <Identity of={ref} href={pathOf(ref)} /> },
      { name: "state", head: "Status", cell: ({ looks }) => <Badges of={looks} /> },
      { name: "waits", head: "Waiting for", cell: linked((inlet) => inlet.blocks) },
      { name: "needs", head: "Depends on", cell: linked((inlet) => inlet.relation === "dependency") },
      { name: "origin", head: "Comes from", cell: linked((inlet) => inlet.relation !== "dependency") },
      {
        name: "after",
        head: "Leads to",
        cell: ({ id }) => <RefLinks to={(after.get(id) ?? []).map((each) => each.ref)} most={2} />,
      },
    ];
  }, [all]);
  const sorted = rows.toSorted((a, b) => urgency(b) - urgency(a));
  return (
    <Table label="Dependencies" className="catalog" columns={columns} rows={sorted} keyOf={(vertex) => vertex.id} />
  );
}
