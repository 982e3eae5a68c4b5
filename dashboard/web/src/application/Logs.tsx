import { useLayoutEffect, useRef, useState } from "react";
import { explain } from "../api/client";
import { logFeed } from "../api/feeds";
import type { Application, Node } from "../gen/dashboard_pb";
import { setQuery, useQuery } from "../lib/query";
import { useStore } from "../lib/store";
import { counted, searcher } from "../lib/text";
import { Button, Check } from "../ui/Controls";
import { Icon } from "../ui/Icon";
import { Scroller } from "../ui/Scroller";
import { Notice } from "../ui/States";

// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's colour codes begin with one.
const terminalCodes = /\u001b\[[0-9;?]*[A-Za-z]/g;

const statuses = {
  connecting: "Connecting",
  live: "Following",
  interrupted: "Reconnecting",
  refused: "Not available",
  finished: "The log has ended",
};

export function Logs({ app, pod }: { app: Application; pod: Node }) {
  const wanted = useQuery().get("container");
  const container = pod.containers.find((name) => name === wanted) ?? pod.containers[0];
  const [previous, setPrevious] = useState(false);
  const [filter, setFilter] = useState("");
  return (
    <>
      <div className="toolbar">
        <span className="select">
          <select
            aria-label="Container"
            value={container}
            onChange={(event) => setQuery({ container: event.target.value })}
          >
            {pod.containers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
          <Icon name="chevron" />
        </span>
        <input
          aria-label="Filter the lines"
          placeholder="Filter the lines"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
        <Check checked={previous} onChange={setPrevious}>
          Previous run
        </Check>
      </div>
      <Tail
        key={`${container} ${previous}`}
        request={{ application: app.ref, pod: pod.ref, container, previous }}
        filter={filter}
      />
    </>
  );
}

function Tail({ request, filter }: { request: Parameters<typeof logFeed>[0]; filter: string }) {
  const [feed] = useState(() => logFeed(request));
  const { data, status, error } = useStore(feed);
  // While someone reads further up, the lines are held still.
  const [held, setHeld] = useState<string[]>();
  const found = searcher(filter);
  const lines = ((data && held) ?? data ?? [])
    .map((line) => line.replace(terminalCodes, ""))
    .filter((line) => found(line));
  const scroller = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (!held) scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  });
  return (
    <>
      {error && <Notice tone="warn">{explain(error)}</Notice>}
      <div className="code log">
        <Scroller
          ref={scroller}
          label="Log"
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
            setHeld(scrollHeight - scrollTop - clientHeight < 24 ? undefined : (held ?? data))
          }
        >
          <pre>{lines.join("\n")}</pre>
        </Scroller>
      </div>
      <footer className="muted">
        <span role="status">{held && status === "live" ? "Paused" : statuses[status]}</span>
        <span>{counted(lines.length, "line")}</span>
        {held && <Button onClick={() => setHeld(undefined)}>Go to the end</Button>}
        {status === "finished" && <Button onClick={feed.retry}>Read again</Button>}
      </footer>
    </>
  );
}
