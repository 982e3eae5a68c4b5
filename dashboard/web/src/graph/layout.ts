import { Graph, layout } from "@dagrejs/dagre";

export const cardWidth = 208;
export const cardHeight = 66;

interface Point {
  x: number;
  y: number;
}

/** Each id, with those that lead to it. */
export type Shape = [id: string, from: string[]][];

export interface Drawing {
  width: number;
  height: number;
  corners: Map<string, Point>;
  /** SVG paths, by edgeId. */
  paths: Map<string, string>;
}

export function edgeId(from: string, to: string): string {
  return `${from} ${to}`;
}

/** Runs level through each column, where a lane is kept free, and curves between them. */
function route(centres: Point[]): string {
  const half = cardWidth / 2;
  return centres
    .map(({ x, y }, i) => {
      const last = centres[i - 1];
      if (!last) return `M${x + half},${y}`;
      const middle = (last.x + x) / 2;
      const curve = `C${middle},${last.y} ${middle},${y} ${x - half},${y}`;
      return i < centres.length - 1 ? `${curve}H${x + half}` : curve;
    })
    .join("");
}

export function draw(shape: Shape): Drawing {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 12, edgesep: 8, ranksep: 52 });
  for (const [id] of shape) graph.setNode(id, { width: cardWidth, height: cardHeight });
  for (const [id, inlets] of shape) {
    for (const from of inlets) if (from !== id && graph.hasNode(from)) graph.setEdge(from, id, {});
  }
  layout(graph);

  const corners = new Map<string, Point>();
  for (const [id] of shape) {
    const { x, y } = graph.node(id);
    corners.set(id, { x: x - cardWidth / 2, y: y - cardHeight / 2 });
  }
  const paths = new Map<string, string>();
  for (const edge of graph.edges()) {
    // dagre gives a point at each end, in each gap between columns, and in each column that is passed.
    const lanes = (graph.edge(edge).points as Point[]).slice(0, -1).filter((_, i) => i > 0 && i % 2 === 0);
    paths.set(edgeId(edge.v, edge.w), route([graph.node(edge.v), ...lanes, graph.node(edge.w)]));
  }
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, corners, paths };
}
