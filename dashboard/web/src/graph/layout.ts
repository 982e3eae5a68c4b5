import { Graph, graphlib, layout } from "@dagrejs/dagre";

export const cardWidth = 220;
export const cardHeight = 66;
const gaps = { column: 48, row: 12, island: 32 };
// Small islands go side by side, up to about a window's width.
const leastWidth = 5 * (cardWidth + gaps.column);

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

/** Splits a graph into the parts that no edge joins, the largest first. Laid out together, they get entangled. */
function islands(shape: Shape): Graph[] {
  const whole = new Graph();
  for (const [id] of shape) whole.setNode(id, { width: cardWidth, height: cardHeight });
  for (const [id, inlets] of shape) {
    for (const from of inlets) if (from !== id && whole.hasNode(from)) whole.setEdge(from, id, {});
  }
  return graphlib.alg
    .components(whole)
    .sort((a, b) => b.length - a.length)
    .map((ids) => {
      const island = whole.filterNodes((id) => ids.includes(id));
      island.setGraph({ rankdir: "LR", nodesep: gaps.row, edgesep: 8, ranksep: gaps.column });
      layout(island);
      return island;
    });
}

function place(island: Graph, origin: Point, drawing: Drawing) {
  const moved = ({ x, y }: Point) => ({ x: x + origin.x, y: y + origin.y });
  for (const id of island.nodes()) {
    const { x, y } = moved(island.node(id));
    drawing.corners.set(id, { x: x - cardWidth / 2, y: y - cardHeight / 2 });
  }
  for (const edge of island.edges()) {
    // dagre gives a point at each end, in each gap between columns, and in each column that is passed.
    const lanes = (island.edge(edge).points as Point[]).slice(0, -1).filter((_, i) => i > 0 && i % 2 === 0);
    drawing.paths.set(edgeId(edge.v, edge.w), route([island.node(edge.v), ...lanes, island.node(edge.w)].map(moved)));
  }
}

export function draw(shape: Shape): Drawing {
  const drawing: Drawing = { width: 0, height: 0, corners: new Map(), paths: new Map() };
  let origin = { x: 0, y: 0 };
  for (const island of islands(shape)) {
    const { width = 0, height = 0 } = island.graph();
    if (origin.x > 0 && origin.x + width > Math.max(drawing.width, leastWidth)) {
      origin = { x: 0, y: drawing.height + gaps.island };
    }
    place(island, origin, drawing);
    drawing.width = Math.max(drawing.width, origin.x + width);
    drawing.height = Math.max(drawing.height, origin.y + height);
    origin.x += width + gaps.column;
  }
  return drawing;
}
