import "./diff.css";
import { type ReactNode, useState } from "react";
import type { Difference } from "../gen/dashboard_pb";
import { qualified, refOf } from "../lib/refs";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Controls";
import { Notice } from "../ui/States";
import { Ago } from "../ui/Values";
import { Lines } from "./Lines";

const openAtFirst = 15;

interface Props {
  differences: Difference[];
  /** Goes before an object's name. */
  chooser?: (difference: Difference) => ReactNode;
  /** Goes after it. */
  verdict?: (difference: Difference) => ReactNode;
}

export function Differences({ differences, chooser, verdict }: Props) {
  return differences.map((each, index) => (
    // A renamed release prunes and creates the same object.
    <Item
      key={`${each.kind} ${each.id}`}
      difference={each}
      startsOpen={index < openAtFirst}
      chooser={chooser}
      verdict={verdict}
    />
  ));
}

function Item({
  difference,
  startsOpen,
  chooser,
  verdict,
}: { difference: Difference; startsOpen: boolean } & Omit<Props, "differences">) {
  const [open, setOpen] = useState(startsOpen);
  const { kind, lines, fields, message, problem } = difference;
  const ref = refOf(difference);
  const name = `${ref.kind} ${qualified(ref)}`;
  return (
    <article className="difference card" aria-label={name}>
      <header>
        {lines.length > 0 && (
          <Button
            icon="chevron"
            variant="plain"
            aria-label={`Lines of ${name}`}
            aria-expanded={open}
            onClick={() => setOpen(!open)}
          />
        )}
        {chooser?.(difference)}
        <h3>
          <span className="muted">{ref.kind}</span> {qualified(ref)}
        </h3>
        <Badge of={kind} pill />
        <Drift difference={difference} />
        {verdict?.(difference)}
      </header>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {message && <p className="difference-note">{message}</p>}
      {lines.length > 0 && open && <Lines lines={lines} />}
      {lines.length === 0 && fields.length > 0 && (
        <p className="difference-note">
          Differs in <code>{fields.join(", ")}</code>
        </p>
      )}
    </article>
  );
}

function Drift({ difference: { manager, time, healed } }: { difference: Difference }) {
  return (
    <span className="drift muted">
      {manager && (
        <>
          Changed by <strong>{manager}</strong>{" "}
        </>
      )}
      {time && !manager && "Seen "}
      {time && <Ago time={time} />}
      {healed && ", and put back"}
    </span>
  );
}
