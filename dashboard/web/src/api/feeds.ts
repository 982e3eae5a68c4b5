import type {
  Application,
  ApplicationDetail,
  FollowLogsResponse,
  ListClustersResponse,
  WatchApplicationResponse,
  WatchApplicationsResponse,
  WatchComponentsResponse,
} from "../gen/dashboard_pb";
import { keyOf, type Named, refOf } from "../lib/refs";
import { api } from "./client";
import { Feed } from "./feed";

const clustersInterval = 15_000;
const keptLogLines = 5000;

interface Applications {
  byKey: ReadonlyMap<string, Application>;
  warnings: string[];
}

export const applications = new Feed<WatchApplicationsResponse, Applications>({
  open: (signal) => api.watchApplications({}, { signal }),
  fold(data, { snapshot, changed, removed, warnings }) {
    if (data && !snapshot && changed.length + removed.length === 0) {
      return warnings.join() === data.warnings.join() ? data : { byKey: data.byKey, warnings };
    }
    const byKey = new Map(snapshot ? undefined : data?.byKey);
    for (const app of changed) byKey.set(keyOf(refOf(app)), app);
    for (const ref of removed) byKey.delete(keyOf(ref));
    return { byKey, warnings };
  },
});

export const components = new Feed<WatchComponentsResponse, WatchComponentsResponse>({
  open: (signal) => api.watchComponents({}, { signal }),
  fold: (data, message) => (message.snapshot ? message : data),
});

export const clusters = new Feed<ListClustersResponse, ListClustersResponse>({
  async *open(signal) {
    while (!signal.aborted) {
      yield await api.listClusters({}, { signal });
      await new Promise((resolve) => setTimeout(resolve, clustersInterval));
    }
  },
  fold: (_, message) => message,
});

export function applicationFeed(ref: Named) {
  return new Feed<WatchApplicationResponse, ApplicationDetail>({
    open: (signal) => api.watchApplication({ ref }, { signal }),
    fold: (data, message) => message.detail ?? data,
  });
}

export function logFeed(request: Parameters<typeof api.followLogs>[0]) {
  return new Feed<FollowLogsResponse, string[]>({
    finite: true,
    open: (signal) => api.followLogs(request, { signal }),
    fold(data, { lines }, first) {
      // Each connection begins with the end of the log again.
      if (first || !data) return lines;
      return lines.length > 0 ? [...data, ...lines].slice(-keptLogLines) : data;
    },
  });
}
