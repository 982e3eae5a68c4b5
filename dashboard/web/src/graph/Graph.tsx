import "./graph.css";
import { lazy, type ReactNode, Suspense, useMemo } from "react";
import { useNarrow } from "../lib/narrow";
import { setQuery, useQuery } from "../lib/query";
import { qualified } from "../lib/refs";
import { searcher } from "../lib/text";
import { Boundary } from "../ui/Boundary";
import { Check, Search, Tabs } from "../ui/Controls";
import { Icon } from "../ui/Icon";
import { Loading, NoMatch, Notice } from "../ui/States";
import type { CanvasProps } from "./Canvas";
import { urgency, type Vertex, withAncestors } from "./vertices";

const Canvas = lazy(() => import("./Canvas"));

// More could not be read, and would take seconds to lay out.
const mostDrawn = 150;

interface Props extends CanvasProps {
  noun: string;
  /** The same as a table. It is given those that match, and also those with all that leads to them. */
  list: (matching: Vertex[], connected: Vertex[]) => ReactNode;
  tools?: ReactNode;
  legend?: ReactNode;
  /** When it changes, the graph is fitted to the window again. */
  scope?: string;
}

/** A graph with its search, and a list to read in its place. */
export function Graph({ vertices, noun, list, tools, legend, scope, ...canvas }: Props) {
  const query = useQuery();
  const narrow = useNarrow();
  const view = (query.get("view") ?? (narrow ? "list" : "graph")) === "list" ? "list" : "graph";
  const [search, troubled] = [query.get("q") ?? "", query.has("troubled")];
  const { matching, connected, drawn } = useMemo(() => {
    const found = searcher(search);
    const matching = vertices.filter(
      (each) => (!troubled || urgency(each) > 0) && found(qualified(each.ref), each.ref.kind),
    );
    const connected = withAncestors(vertices, matching);
    return {
      matching,
      connected,
      drawn: connected.length > mostDrawn ? withAncestors(vertices, matching, mostDrawn) : connected,
    };
  }, [vertices, search, troubled]);

  const views = (["graph", "list"] as const).map((value) => ({
    value,
    label: (
      <>
        <Icon name={value} />
        {value === "graph" ? "Graph" : "List"}
      </>
    ),
  }));
  return (
    <>
      <div className="toolbar">
        <Search label={`Search ${noun}`} />
        <Check checked={troubled} onChange={(on) => setQuery({ troubled: on ? "1" : "" })}>
          Needs attention
        </Check>
        {tools}
        <span className="push" />
        <Tabs name="view" label="View" variant="segments" current={view} tabs={views} />
      </div>
      {matching.length === 0 && <NoMatch parameters={["q", "troubled"]} />}
      {matching.length > 0 && view === "list" && list(matching, connected)}
      {matching.length > 0 && view === "graph" && (
        <>
          {drawn.length < connected.length && (
            <Notice tone="quiet">
              The graph has the {mostDrawn} most urgent of {connected.length.toLocaleString("en")} {noun}. Search to see
              others, or use the list, which has them all.
            </Notice>
          )}
          <section className="graph card" aria-label={`Graph of ${noun}`}>
            <Boundary>
              <Suspense fallback={<Loading what="Drawing" />}>
                <Canvas key={`${search} ${troubled} ${scope}`} vertices={drawn} {...canvas} />
              </Suspense>
            </Boundary>
            {legend}
          </section>
        </>
      )}
    </>
  );
}
