import type { Application } from "../gen/dashboard_pb";
import { compareRefs, refOf } from "../lib/refs";
import { searcher } from "../lib/text";

/** Each is a parameter of the address. */
export const facets: { name: string; label: string; of: (app: Application) => string }[] = [
  { name: "kind", label: "Kind", of: (app) => refOf(app).kind },
  { name: "sync", label: "Sync", of: (app) => app.sync },
  { name: "health", label: "Health", of: (app) => app.health },
  { name: "cluster", label: "Cluster", of: (app) => app.cluster },
  { name: "namespace", label: "Namespace", of: (app) => refOf(app).namespace },
  { name: "project", label: "Project", of: (app) => app.project },
];

export const parameters = ["q", "status", ...facets.map((facet) => facet.name)];

export function mostUrgentFirst(apps: Iterable<Application>): Application[] {
  return [...apps].sort((a, b) => b.attention - a.attention || compareRefs(refOf(a), refOf(b)));
}

/** Applies all but the status, by which the rest are counted. */
export function matching(apps: Application[], query: URLSearchParams): Application[] {
  const found = searcher(query.get("q") ?? "");
  const chosen = facets.map((facet) => ({ facet, value: query.get(facet.name) })).filter(({ value }) => value);
  return apps.filter((app) => {
    const { kind, namespace, name } = refOf(app);
    return (
      chosen.every(({ facet, value }) => facet.of(app) === value) &&
      found(`${namespace}/${name}`, kind, app.cluster, app.project, app.revision, app.reason)
    );
  });
}
