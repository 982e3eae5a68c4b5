const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";

const paths = {
  check: `${ring}M5.4 8.2l1.8 1.8 3.4-3.8`,
  cross: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4ZM6 6l4 4m0-4-4 4",
  warning: "M8 2.2 14.4 13.4H1.6ZM8 6.6v3M8 11.5v.1",
  info: `${ring}M8 7.5V11M8 5.1v.1`,
  question: `${ring}M6.3 6.4a1.75 1.75 0 1 1 2.6 1.5c-.6.3-.9.6-.9 1.2M8 11.2v.1`,
  pause: `${ring}M6.5 6v4M9.5 6v4`,
  play: "M4.5 2.8v10.4L13 8Z",
  stop: "M4 4h8v8H4Z",
  clock: `${ring}M8 4.8V8l2.1 1.3`,
  progress: "M8 1.75A6.25 6.25 0 1 1 1.75 8M2.6 4.9v-.1M4.9 2.6h-.1",
  ring,
  missing: `${ring}M5.5 8h5`,
  unequal: "M3 6h10M3 10h10M10.5 2.5l-5 11",
  person: "M8 2.2a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4ZM2.8 13.8c.4-2.6 2.5-3.9 5.2-3.9s4.8 1.3 5.2 3.9",
  lock: "M3.5 7h9v6.8h-9ZM5.5 7V4.8a2.5 2.5 0 0 1 5 0V7",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  pencil: "M2.5 13.5l.7-3.2 7.6-7.6 2.5 2.5-7.6 7.6ZM9.3 4.2l2.5 2.5",
  trash: "M2.8 4.3h10.4M6 4.3V2.5h4v1.8M4.2 4.3l.6 9.2h6.4l.6-9.2",
  close: "M4 4l8 8m0-8-8 8",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5ZM10.5 10.5l3.3 3.3",
  refresh: "M13.3 9.5A5.5 5.5 0 1 1 12.6 5M13 1.8v3.4H9.6",
  sync: "M2.5 5.2h10.5M10.5 2.5l2.7 2.7-2.7 2.7M13.5 10.8H3M5.5 8.1l-2.7 2.7 2.7 2.7",
  undo: "M5.5 2.8 2.5 5.8l3 3M2.8 5.8h6.9a3.7 3.7 0 0 1 0 7.4H6",
  chevron: "M6 3.5 10.5 8 6 12.5",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  copy: "M5.8 5.8h7.7v7.7H5.8ZM3.5 10.2h-1V2.5h7.7v1",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  list: "M5.5 4h8M5.5 8h8M5.5 12h8M2.5 4h.1M2.5 8h.1M2.5 12h.1",
  graph: "M1.8 6.2h3.6v3.6H1.8ZM10.6 2.2h3.6v3.6h-3.6ZM10.6 10.2h3.6v3.6h-3.6ZM5.4 8H8M10.6 4H8v8h2.6",
  grid: "M2.3 2.3h4.5v4.5H2.3ZM9.2 2.3h4.5v4.5H9.2ZM2.3 9.2h4.5v4.5H2.3ZM9.2 9.2h4.5v4.5H9.2Z",
  branch:
    "M4.5 2v8.4M4.5 10.4a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6ZM11.5 2.6a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6ZM11.5 6.2c0 3.4-2 5.6-5.2 6",
  box: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8ZM2.7 4.9 8 7.8l5.3-2.9M8 7.8V14",
  bell: "M2.8 11.5h10.4L12 9.3V6.2a4 4 0 0 0-8 0v3.1ZM6.6 13.8h2.8",
  server: "M2.3 2.8h11.4V7H2.3ZM2.3 9h11.4v4.2H2.3ZM4.7 4.9h.1M4.7 11.1h.1",
  layers: "M8 2l6 3.2-6 3.2-6-3.2ZM2 8.2l6 3.2 6-3.2M2 11l6 3.2 6-3.2",
  wheel: "M8 3.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM8 1.2v13.6M2.1 4.6l11.8 6.8M13.9 4.6 2.1 11.4",
  window: "M2.3 2.8h11.4v10.4H2.3ZM2.3 6h11.4M6.2 6v7.2",
  file: "M3.5 1.8h5.7l3.3 3.3v9.1h-9ZM9 2v3.3h3.3",
  globe: `${ring}M2 8h12M8 1.8c-3.3 3.5-3.3 8.9 0 12.4 3.3-3.5 3.3-8.9 0-12.4`,
  bolt: "M9 1.8 3.3 9h4.2L7 14.2 12.7 7H8.5Z",
  offline: "M2 2l12 12M1.8 6.3a9 9 0 0 1 2.3-1.6M7.5 3.8a9 9 0 0 1 6.7 2.5M4.3 9.2a5.4 5.4 0 0 1 2.5-1.4M8 12.3v.1",
  sun: "M8 5.2a2.8 2.8 0 1 0 0 5.6 2.8 2.8 0 0 0 0-5.6ZM8 1.3v1.2M8 13.5v1.2M1.3 8h1.2M13.5 8h1.2M3.3 3.3l.8.8M11.9 11.9l.8.8M3.3 12.7l.8-.8M11.9 4.1l.8-.8",
  moon: "M13.5 9.6A5.9 5.9 0 0 1 6.4 2.5a5.9 5.9 0 1 0 7.1 7.1Z",
  screen: "M2 3h12v8H2ZM5.5 13.8h5M8 11v2.8",
};

export type IconName = keyof typeof paths;

/** Decoration only: a word beside it, or its button's label, carries the meaning. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

const kindIcons: Record<string, IconName> = {
  Kustomization: "layers",
  HelmRelease: "wheel",
  Application: "window",
  ApplicationSet: "grid",
  GitRepository: "branch",
  OCIRepository: "box",
  HelmRepository: "wheel",
  HelmChart: "wheel",
  ImageRepository: "box",
  Alert: "bell",
  Provider: "arrow",
  Receiver: "bolt",
  Deployment: "grid",
  StatefulSet: "server",
  DaemonSet: "grid",
  ReplicaSet: "copy",
  Pod: "box",
  Job: "bolt",
  CronJob: "clock",
  Service: "globe",
  Ingress: "globe",
  Secret: "lock",
  ServiceAccount: "person",
};

export function KindIcon({ kind }: { kind: string }) {
  return (
    <span className="kind-icon">
      <Icon name={kindIcons[kind] ?? "file"} />
    </span>
  );
}
