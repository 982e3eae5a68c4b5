import "@xyflow/react/base.css";
import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  type Viewport,
} from "@xyflow/react";
import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { classes } from "../lib/text";
import { Badges } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { KindIcon } from "../ui/Icon";
import { urgencyOf } from "../ui/looks";
import { cardHeight, cardWidth, type Drawing, draw, edgeId, type Shape } from "./layout";
import { type Inlet, urgency, type Vertex } from "./vertices";

export interface CanvasProps {
  vertices: Vertex[];
  chosen: string | undefined;
  onChoose: (vertex: Vertex) => void;
}

type CardNode = Node<{ vertex: Vertex; chosen: boolean; onChoose: () => void; onFocus: () => void }>;
type LineEdge = Edge<{ path: string; inlet: Inlet }>;

const margin = 24;
const zooms = { least: 0.2, legible: 0.7, most: 1.5 };
const size = { width: cardWidth, height: cardHeight };
const handles = [
  { type: "target" as const, position: Position.Left, x: 0, y: cardHeight / 2 },
  { type: "source" as const, position: Position.Right, x: cardWidth, y: cardHeight / 2 },
];

/** Keeps the end, since the pods of one workload differ only there. */
function abridged(name: string): string {
  return name.length > 25 ? `${name.slice(0, 17)}…${name.slice(-6)}` : name;
}

function Card({ data: { vertex, chosen, onChoose, onFocus } }: NodeProps<CardNode>) {
  const worst = vertex.looks.find((look) => urgencyOf(look) > 0 && urgencyOf(look) === urgency(vertex));
  return (
    <>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <button
        type="button"
        className={classes("vertex", worst && `troubled tone-${worst.tone}`)}
        aria-current={chosen}
        title={[vertex.ref.name, vertex.summary, vertex.message].filter(Boolean).join("\n")}
        onClick={onChoose}
        onFocus={(event) => event.target.matches(":focus-visible") && onFocus()}
      >
        <span className="vertex-kind">
          <KindIcon kind={vertex.ref.kind} />
          {vertex.ref.kind} <span className="line">{vertex.summary}</span>
        </span>{" "}
        <strong className="line">{abridged(vertex.ref.name)}</strong>{" "}
        <span className="vertex-states">
          <Badges of={vertex.looks} />
        </span>
      </button>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </>
  );
}

function Line({ data, markerEnd }: EdgeProps<LineEdge>) {
  const className = classes(`edge-${data?.inlet.relation}`, data?.inlet.blocks && "edge-blocks");
  return data && <BaseEdge path={data.path} className={className} markerEnd={markerEnd} interactionWidth={0} />;
}

const nodeTypes = { card: Card };
const edgeTypes = { line: Line };

interface Frame {
  width: number;
  height: number;
}

function centred(frame: Frame, x: number, y: number, zoom: number): Viewport {
  return { x: Math.round(frame.width / 2 - x * zoom), y: Math.round(frame.height / 2 - y * zoom), zoom };
}

/** Shows it all if that can be read, and otherwise the part around one vertex. */
function fitted(frame: Frame, drawing: Drawing, around: string | undefined): Viewport {
  const room = { width: frame.width - 2 * margin, height: frame.height - 2 * margin };
  const zoom = Math.max(zooms.legible, Math.min(1, room.width / drawing.width, room.height / drawing.height));
  const corner = drawing.corners.get(around ?? "") ?? { x: 0, y: 0 };
  function middle(wanted: number, seen: number, whole: number) {
    return seen >= whole ? whole / 2 : Math.min(Math.max(wanted, seen / 2), whole - seen / 2);
  }
  const x = middle(corner.x + cardWidth / 2, room.width / zoom, drawing.width);
  return centred(frame, x, middle(corner.y + cardHeight / 2, room.height / zoom, drawing.height), zoom);
}

export default function Canvas({ vertices, chosen, onChoose }: CanvasProps) {
  const element = useRef<HTMLDivElement>(null);
  const [frame, setFrame] = useState<Frame>();
  const [moved, setMoved] = useState<Viewport>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setFrame(entry?.contentRect));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);

  // A change of state moves nothing, so only a change of shape is laid out again.
  const shape = JSON.stringify(vertices.map((vertex) => [vertex.id, vertex.inlets.map((inlet) => inlet.from)]));
  const drawing = useMemo(() => draw(JSON.parse(shape) as Shape), [shape]);
  const around = chosen ?? vertices.toSorted((a, b) => urgency(b) - urgency(a))[0]?.id;
  const viewport = useMemo(() => moved ?? (frame && fitted(frame, drawing, around)), [moved, frame, drawing, around]);

  function zoomBy(factor: number) {
    if (!frame || !viewport) return;
    const { x, y, zoom } = viewport;
    const next = Math.min(zooms.most, Math.max(zooms.least, zoom * factor));
    setMoved(centred(frame, (frame.width / 2 - x) / zoom, (frame.height / 2 - y) / zoom, next));
  }

  function bringIntoView({ x, y }: { x: number; y: number }) {
    if (!frame || !viewport) return;
    const { zoom } = viewport;
    const [left, top] = [x * zoom + viewport.x, y * zoom + viewport.y];
    if (left < 0 || top < 0 || left + cardWidth * zoom > frame.width || top + cardHeight * zoom > frame.height) {
      setMoved(centred(frame, x + cardWidth / 2, y + cardHeight / 2, zoom));
    }
  }

  const nodes = vertices.map((vertex): CardNode => {
    const position = drawing.corners.get(vertex.id) ?? { x: 0, y: 0 };
    const data = {
      vertex,
      chosen: vertex.id === chosen,
      onChoose: () => onChoose(vertex),
      onFocus: () => bringIntoView(position),
    };
    return { id: vertex.id, type: "card", position, ...size, measured: size, handles, data };
  });
  const edges = useMemo(() => edgesOf(vertices, drawing), [vertices, drawing]);
  return (
    <div className="canvas" ref={element}>
      <div className="zoom card">
        <Button icon="plus" variant="plain" aria-label="Zoom in" onClick={() => zoomBy(1.25)} />
        <Button icon="minus" variant="plain" aria-label="Zoom out" onClick={() => zoomBy(0.8)} />
        <Button icon="fit" variant="plain" aria-label="Fit to the window" onClick={() => setMoved(undefined)} />
      </div>
      {viewport && (
        <div className="canvas-flow">
          <ReactFlow
            nodes={nodes}
            edges={edges}
            nodeTypes={nodeTypes}
            edgeTypes={edgeTypes}
            viewport={viewport}
            defaultViewport={viewport}
            onMove={(event, to) => event && setMoved(to)}
            // The first turn of a wheel is reported only here.
            onMoveStart={(event, to) => event?.type === "wheel" && setMoved(to)}
            minZoom={zooms.least}
            maxZoom={zooms.most}
            panOnScroll
            zoomOnDoubleClick={false}
            nodesDraggable={false}
            nodesConnectable={false}
            nodesFocusable={false}
            edgesFocusable={false}
            elementsSelectable={false}
            disableKeyboardA11y
            deleteKeyCode={null}
            selectionKeyCode={null}
            panActivationKeyCode={null}
            defaultMarkerColor={null}
          />
        </div>
      )}
    </div>
  );
}

function edgesOf(vertices: Vertex[], drawing: Drawing): LineEdge[] {
  const edges = new Map<string, LineEdge>();
  for (const vertex of vertices) {
    for (const inlet of vertex.inlets) {
      const id = edgeId(inlet.from, vertex.id);
      const path = drawing.paths.get(id);
      if (!path || edges.has(id)) continue;
      const markerEnd =
        inlet.relation === "dependency"
          ? { type: MarkerType.ArrowClosed, width: 14, height: 14, markerUnits: "userSpaceOnUse" }
          : undefined;
      edges.set(id, { id, type: "line", source: inlet.from, target: vertex.id, markerEnd, data: { path, inlet } });
    }
  }
  return [...edges.values()];
}
