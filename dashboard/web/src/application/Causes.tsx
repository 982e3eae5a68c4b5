import { Link } from "wouter";
import type { ApplicationDetail, Cause, Node } from "../gen/dashboard_pb";
import { addressWith, useQuery } from "../lib/query";
import { hasPage, keyOf, type Named, pathOf, refOf, sameObject } from "../lib/refs";
import { counted, shortRevision } from "../lib/text";
import { Icon } from "../ui/Icon";
import { lookOf } from "../ui/looks";

const headings: Record<string, string> = {
  Failing: "Root cause",
  Held: "Held",
  Waiting: "Waiting",
  Untidy: "Out of sync",
};

export function Causes({ detail: { causes, nodes } }: { detail: ApplicationDetail }) {
  // The links keep the rest of the address.
  useQuery();
  const [root, ...others] = causes;
  if (!root) return null;
  const { icon, tone } = lookOf(root.severity);
  return (
    <section className={`notice causes tone-${tone}`} aria-label="Root cause">
      <Icon name={icon} />
      <div>
        <Explanation cause={root} nodes={nodes} heading={headings[root.severity] ?? root.severity} />
        {others.length > 0 && (
          <details>
            <summary>{counted(others.length, "other finding")}</summary>
            {others.map((cause) => (
              <Explanation
                key={[cause.object && keyOf(cause.object), cause.container, cause.reason, cause.message].join()}
                cause={cause}
                nodes={nodes}
                heading={cause.severity}
              />
            ))}
          </details>
        )}
      </div>
    </section>
  );
}

function Explanation({ cause, nodes, heading }: { cause: Cause; nodes: Node[]; heading: string }) {
  const { object, via, reason, message, container } = cause;
  const nodeOf = (ref: Named) => nodes.find((node) => sameObject(refOf(node), ref));
  const inspect = (node: Node, pane = "") =>
    addressWith({ tab: "", object: node.id, pane, container: pane && container });
  const node = object && nodeOf(object);
  function link(ref: Named) {
    const inTree = nodeOf(ref);
    const href = inTree ? inspect(inTree) : hasPage(ref) && pathOf(ref);
    const name = `${ref.kind} ${ref.name}`;
    return href ? <Link href={href}>{name}</Link> : name;
  }
  return (
    <div className="cause">
      <p>
        <strong className="cause-heading">{heading}</strong>
        {reason && <strong>{reason}</strong>}
        {object && node?.role !== "application" && <> in {link(object)}</>}
        {container && !message.includes(`container ${container}`) && `, container ${container}`}
      </p>
      <p className="cause-message">{shortRevision(message)}</p>
      <p className="cause-trail">
        {via.length > 0 && <span>Through</span>}
        {via.map((ref, index) => (
          <span key={keyOf(ref)}>
            {index > 0 && <Icon name="chevron" />}
            {link(ref)}
          </span>
        ))}
        {node && node.containers.length > 0 && (
          <Link className="cause-logs" href={inspect(node, "logs")}>
            Read its log
          </Link>
        )}
      </p>
    </div>
  );
}
