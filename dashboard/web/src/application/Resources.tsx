import { useMemo } from "react";
import type { Node } from "../gen/dashboard_pb";
import { Graph } from "../graph/Graph";
import { outline, type Vertex } from "../graph/vertices";
import { addressWith, pushQuery } from "../lib/query";
import { refOf } from "../lib/refs";
import { shortRevision } from "../lib/text";
import { Badges } from "../ui/Badge";
import { type Look, lookOf } from "../ui/looks";
import { Empty } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Identity } from "../ui/Values";

export function looksOf({ gap, health, sync }: Node): Look[] {
  return [...new Set([gap || health, sync])].filter(Boolean).map(lookOf);
}

function vertexOf(node: Node): Vertex {
  return {
    id: node.id,
    ref: refOf(node),
    inlets: node.parents.map((from) => ({ from, relation: "owner" })),
    looks: looksOf(node),
    summary: shortRevision(node.summary) || (node.role === "hook" ? "hook" : ""),
    message: node.message,
  };
}

const choice = (vertex: Vertex) => ({ object: vertex.id, container: "" });

const columns: Column<{ vertex: Vertex; depth: number }>[] = [
  {
    name: "object",
    head: "Object",
    cell: ({ vertex, depth }) => (
      <div style={{ paddingLeft: `calc(${Math.min(depth, 6)} * var(--indent))` }}>
        <Identity of={vertex.ref} href={addressWith(choice(vertex))} />
      </div>
    ),
  },
  {
    name: "states",
    head: "Status",
    cell: ({ vertex }) => (
      <span className="refs">
        <Badges of={vertex.looks} />
      </span>
    ),
  },
  {
    name: "details",
    head: "Details",
    cell: ({ vertex }) => (
      <>
        {vertex.summary}
        {vertex.message && <p className="minor">{vertex.message}</p>}
      </>
    ),
  },
];

export function Resources({ nodes, chosen }: { nodes: Node[]; chosen: string | undefined }) {
  const vertices = useMemo(() => nodes.map(vertexOf), [nodes]);
  if (vertices.length === 0) return <Empty icon="box" title="No objects yet" />;
  return (
    <Graph
      noun="objects"
      vertices={vertices}
      chosen={chosen}
      onChoose={(vertex) => pushQuery(choice(vertex))}
      list={(_, connected) => (
        <Table
          label="Objects"
          className="objects"
          columns={columns}
          rows={outline(connected)}
          keyOf={({ vertex }) => vertex.id}
          marked={({ vertex }) => vertex.id === chosen}
        />
      )}
    />
  );
}
