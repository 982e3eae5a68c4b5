import "./shell.css";
import { timestampDate } from "@bufbuild/protobuf/wkt";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Link, useLocation } from "wouter";
import { explain } from "../api/client";
import { connection, reconnect } from "../api/feed";
import { signOut } from "../api/session";
import type { User } from "../gen/dashboard_pb";
import { kindNamed, sectionOf } from "../lib/kinds";
import { useStore } from "../lib/store";
import { Badge } from "../ui/Badge";
import { Boundary } from "../ui/Boundary";
import { Button } from "../ui/Controls";
import { Icon, type IconName } from "../ui/Icon";
import type { Look } from "../ui/looks";
import { Toast, toast } from "../ui/Toast";
import logo from "./logo.svg";
import { ThemeButton } from "./ThemeButton";

const places: { section: string; label: string; icon: IconName }[] = [
  { section: "applications", label: "Applications", icon: "grid" },
  { section: "graph", label: "Graph", icon: "graph" },
  { section: "sources", label: "Sources", icon: "branch" },
  { section: "images", label: "Images", icon: "box" },
  { section: "alerts", label: "Alerts", icon: "bell" },
  { section: "clusters", label: "Clusters", icon: "server" },
];

export function Shell({ user, local, children }: { user: User; local: boolean; children: ReactNode }) {
  const [path] = useLocation();
  const first = path.split("/")[1] || "applications";
  const current = sectionOf(kindNamed(first) ?? "") ?? first;
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  useEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    // The link that had the focus may be gone.
    main.current?.focus({ preventScroll: true });
  }, [path]);
  useEffect(() => {
    // wouter sends this for a link, and not for the Back button, after which the browser restores the place.
    const toTop = () => location.pathname !== shown.current && scrollTo(0, 0);
    addEventListener("pushState", toTop, { capture: true });
    return () => removeEventListener("pushState", toTop, { capture: true });
  }, []);
  return (
    <>
      <header className="top">
        <button type="button" className="button skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <Link href="/" className="brand">
          <img src={logo} alt="" width={24} height={24} />
          Winch
        </Link>
        <nav aria-label="Main">
          {places.map(({ section, label, icon }) => (
            <Link
              key={section}
              href={section === "applications" ? "/" : `/${section}`}
              aria-current={section === current && "page"}
            >
              <Icon name={icon} />
              {label}
            </Link>
          ))}
        </nav>
        <div className="top-end">
          <Liveness />
          <ThemeButton />
          <Account user={user} local={local} />
        </div>
      </header>
      <Disconnected />
      <main ref={main} tabIndex={-1}>
        <Boundary key={current}>{children}</Boundary>
      </main>
      <Toast />
    </>
  );
}

const liveness: Record<string, Look> = {
  live: { label: "Live", icon: "bolt", tone: "good" },
  connecting: { label: "Connecting", icon: "progress", tone: "quiet" },
  interrupted: { label: "Offline", icon: "offline", tone: "warn" },
};

function Liveness() {
  const look = liveness[useStore(connection).status ?? ""];
  return look && <Badge of={look} />;
}

function Disconnected() {
  const { staleSince, error } = useStore(connection);
  if (!staleSince) return null;
  return (
    <div className="disconnected tone-warn" role="alert">
      <Icon name="offline" />
      <p>
        <strong>Disconnected.</strong> This page is as it was at {new Date(staleSince).toLocaleTimeString()}.{" "}
        {explain(error)}
      </p>
      <Button onClick={reconnect}>Reconnect now</Button>
    </div>
  );
}

function Account({ user, local }: { user: User; local: boolean }) {
  const id = useId();
  const leave = async () => (await signOut()) || toast("bad", "You are still signed in: the server did not answer.");
  return (
    <>
      <Button icon="person" variant="plain" popoverTarget={id} aria-label={`Account: ${user.name}`}>
        <span className="line account-name">{user.name}</span>
      </Button>
      <div id={id} popover="auto" className="account card">
        <dl>
          <dt>Signed in as</dt>
          <dd>{user.name}</dd>
          <dt>Groups</dt>
          <dd>{user.groups.join(", ") || "None"}</dd>
          {user.expires && (
            <>
              <dt>Session ends</dt>
              <dd>{timestampDate(user.expires).toLocaleString()}</dd>
            </>
          )}
        </dl>
        {local ? <p className="muted">You act with your own kubeconfig.</p> : <Button onClick={leave}>Sign out</Button>}
      </div>
    </>
  );
}
