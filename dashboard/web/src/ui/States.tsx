import "./states.css";
import { Code, type ConnectError } from "@connectrpc/connect";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { explain, isRefusal } from "../api/client";
import { setQuery } from "../lib/query";
import { Button } from "./Controls";
import { Icon, type IconName } from "./Icon";
import type { Tone } from "./looks";

interface EmptyProps {
  icon: IconName;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}

export function Empty({ icon, title, children, action }: EmptyProps) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function NoMatch({ parameters }: { parameters: readonly string[] }) {
  const clear = () => setQuery(Object.fromEntries(parameters.map((name) => [name, ""])));
  return <Empty icon="search" title="Nothing matches" action={<Button onClick={clear}>Clear the filters</Button>} />;
}

export function Loading({ what }: { what: string }) {
  return (
    <div className="loading" role="status">
      <p className="muted">{what}…</p>
      <i />
      <i />
      <i />
      <i />
    </div>
  );
}

export function Failure({ error, retry }: { error: ConnectError; retry: () => void }) {
  const home = <Link href="/">Go to the applications</Link>;
  if (error.code === Code.PermissionDenied) {
    return (
      <Empty icon="lock" title="You do not have access" action={home}>
        {explain(error)}. An administrator can bind the role <code>winch-dashboard-viewer</code> to you.
      </Empty>
    );
  }
  if (error.code === Code.NotFound || error.code === Code.InvalidArgument) {
    return (
      <Empty icon="search" title="Not found" action={home}>
        {explain(error)}
      </Empty>
    );
  }
  return (
    <Empty
      icon={isRefusal(error) ? "warning" : "offline"}
      title="This could not be loaded"
      action={<Button onClick={retry}>Try again</Button>}
    >
      {explain(error)}
    </Empty>
  );
}

/** Stands in for data that has not come. */
export function Awaited({ what, error, retry }: { what: string; error: ConnectError | undefined; retry: () => void }) {
  return error ? <Failure error={error} retry={retry} /> : <Loading what={what} />;
}

const noticeIcons: Record<Tone, IconName> = {
  good: "check",
  bad: "cross",
  warn: "warning",
  busy: "progress",
  ask: "person",
  quiet: "info",
};

export function Notice({ tone, children, action }: { tone: Tone; children: ReactNode; action?: ReactNode }) {
  return (
    <div className={`notice tone-${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={noticeIcons[tone]} />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Warnings({ of }: { of: string[] }) {
  if (of.length === 0) return null;
  return (
    <Notice tone="warn">
      {[...new Set(of)].map((warning) => (
        <p key={warning}>{warning}</p>
      ))}
    </Notice>
  );
}

export function WriteFailure({ error }: { error: ConnectError | undefined }) {
  return error && <Notice tone="bad">{explainWrite(error)}</Notice>;
}

/** Without an answer, nobody knows whether the request arrived. */
export function explainWrite(error: ConnectError): string {
  return isRefusal(error) ? explain(error) : `${explain(error)} (The request may have been made all the same.)`;
}
