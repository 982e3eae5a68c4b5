import type { Named } from "../lib/refs";
import { type Look, urgencyOf } from "../ui/looks";

/** What leads to a vertex. */
export interface Inlet {
  from: string;
  relation: "owner" | "source" | "dependency" | "parent";
  /** True if the vertex is waiting for it now. */
  blocks?: boolean;
}

export interface Vertex {
  id: string;
  ref: Named;
  inlets: Inlet[];
  looks: Look[];
  /** A few words beside the kind. */
  summary: string;
  message: string;
}

export function urgency(vertex: Vertex): number {
  return urgencyOf(...vertex.looks);
}

/** Maps each id to the vertices that it leads to. */
export function outlets(vertices: Vertex[]): Map<string, Vertex[]> {
  const found = new Map(vertices.map((vertex): [string, Vertex[]] => [vertex.id, []]));
  for (const vertex of vertices) {
    for (const from of new Set(vertex.inlets.map((inlet) => inlet.from))) found.get(from)?.push(vertex);
  }
  return found;
}

/** All that next leads to from start, with start, nearest first. It passes over those that are known. */
export function reach(start: Vertex, next: (vertex: Vertex) => Vertex[], known?: ReadonlySet<Vertex>): Set<Vertex> {
  const found = new Set([start]);
  for (const vertex of found) {
    for (const other of next(vertex)) if (!known?.has(other)) found.add(other);
  }
  return found;
}

export function upstream(vertices: Vertex[]): (vertex: Vertex) => Vertex[] {
  const byId = new Map(vertices.map((vertex) => [vertex.id, vertex]));
  return (vertex) => vertex.inlets.flatMap((inlet) => byId.get(inlet.from) ?? []);
}

/** The wanted vertices and all that leads to them. If that is over most, the most urgent are kept. */
export function withAncestors(vertices: Vertex[], wanted: Vertex[], most = Number.POSITIVE_INFINITY): Vertex[] {
  const before = upstream(vertices);
  const kept = new Set<Vertex>();
  for (const vertex of wanted.toSorted((a, b) => urgency(b) - urgency(a))) {
    for (const each of reach(vertex, before, kept)) if (kept.size < most) kept.add(each);
    if (kept.size >= most) break;
  }
  return vertices.filter((vertex) => kept.has(vertex));
}

/** Each vertex once, under the first that leads to it. */
export function outline(vertices: Vertex[]): { vertex: Vertex; depth: number }[] {
  const after = outlets(vertices);
  const depths = new Map<Vertex, number>();
  function visit(vertex: Vertex, depth: number) {
    if (depths.has(vertex)) return;
    depths.set(vertex, depth);
    for (const next of after.get(vertex.id) ?? []) visit(next, depth + 1);
  }
  const roots = vertices.filter((vertex) => !vertex.inlets.some((inlet) => after.has(inlet.from)));
  // No root leads to a cycle.
  for (const vertex of [...roots, ...vertices]) visit(vertex, 0);
  return [...depths].map(([vertex, depth]) => ({ vertex, depth }));
}
