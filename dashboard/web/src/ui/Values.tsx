import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import { Link } from "wouter";
import { hasPage, type Named, pathOf } from "../lib/refs";
import { Store, useStore } from "../lib/store";
import { shortRevision } from "../lib/text";
import { KindIcon } from "./Icon";

const ticks = new Store(0);
setInterval(() => ticks.set(ticks.get() + 1), 15_000);

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function span(seconds: number): string {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86_400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

export function Nothing() {
  return <span className="muted nothing">–</span>;
}

export function Ago({ time }: { time: Timestamp | undefined }) {
  useStore(ticks);
  if (!time) return <Nothing />;
  const date = new Date(timestampMs(time));
  const seconds = (Date.now() - date.getTime()) / 1000;
  return (
    <time dateTime={date.toISOString()} title={exact.format(date)}>
      {seconds < 60 ? "just now" : `${span(seconds)} ago`}
    </time>
  );
}

export function duration(from: Timestamp, to: Timestamp): string {
  const seconds = (timestampMs(to) - timestampMs(from)) / 1000;
  return seconds < 1 ? "under 1 s" : span(seconds);
}

export function Revision({ of }: { of: string }) {
  return of ? <code title={of}>{shortRevision(of)}</code> : <Nothing />;
}

function RefLink({ to }: { to: Named }) {
  const title = `${to.kind} ${to.namespace}/${to.name}`;
  return (
    <span className="ref" title={title}>
      <KindIcon kind={to.kind} />
      {hasPage(to) ? <Link href={pathOf(to)}>{to.name}</Link> : to.name}
    </span>
  );
}

/** The first few, and how many more there are. */
export function RefLinks({ to, most = 3 }: { to: Named[]; most?: number }) {
  if (to.length === 0) return <Nothing />;
  return (
    <span className="refs">
      {to.slice(0, most).map((ref) => (
        <RefLink key={pathOf(ref)} to={ref} />
      ))}
      {to.length > most && <span className="muted">and {(to.length - most).toLocaleString("en")} more</span>}
    </span>
  );
}

/** The first cell of a row. The arrow keys move between these links. */
export function Identity({ of, href }: { of: Named; href: string }) {
  return (
    <span className="identity">
      <KindIcon kind={of.kind} />
      <span>
        <Link href={href} className="row-link line" title={of.name}>
          {of.name}
        </Link>
        <span className="line minor">{[of.kind, of.namespace].filter(Boolean).join(" · ")}</span>
      </span>
    </span>
  );
}
