import { Link } from "wouter";
import { clusters } from "../api/feeds";
import type { Cluster } from "../gen/dashboard_pb";
import { useQuery } from "../lib/query";
import { useStore } from "../lib/store";
import { counted, searcher } from "../lib/text";
import { Badge } from "../ui/Badge";
import { Search } from "../ui/Controls";
import { lookOf, urgencyOf } from "../ui/looks";
import { Page } from "../ui/Page";
import { Awaited, NoMatch, Warnings } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Nothing } from "../ui/Values";

const columns: Column<Cluster>[] = [
  { name: "name", head: "Cluster", cell: (cluster) => <strong className="wrap">{cluster.name}</strong> },
  {
    name: "status",
    head: "Reachability",
    cell: (cluster) => (
      <>
        <Badge of={cluster.reachability} />
        {cluster.message && <p className="minor">{cluster.message}</p>}
      </>
    ),
  },
  {
    name: "subject",
    head: "Server",
    cell: (cluster) => (cluster.server ? <span className="wrap">{cluster.server}</span> : <Nothing />),
  },
  {
    name: "inputs",
    head: "Runs",
    cell: (cluster) => (
      <Link className="row-link" href={`/?${new URLSearchParams({ cluster: cluster.name })}`}>
        {counted(cluster.applications, "application")}
      </Link>
    ),
  },
];

export function Clusters() {
  const { data, error } = useStore(clusters);
  const found = searcher(useQuery().get("q") ?? "");
  const rows = (data?.clusters ?? [])
    .filter((cluster) => found(cluster.name, cluster.server))
    .sort((a, b) => urgencyOf(lookOf(b.reachability)) - urgencyOf(lookOf(a.reachability)));
  return (
    <Page title="Clusters" about="Where applications go, and whether each answers">
      {data ? (
        <>
          <Warnings of={data.warnings} />
          <div className="toolbar">
            <Search label="Search clusters" />
          </div>
          {rows.length > 0 ? (
            <Table
              label="Clusters"
              className="catalog"
              columns={columns}
              rows={rows}
              keyOf={(cluster) => `${cluster.name} ${cluster.server}`}
            />
          ) : (
            <NoMatch parameters={["q"]} />
          )}
        </>
      ) : (
        <Awaited what="Asking each cluster" error={error} retry={clusters.retry} />
      )}
    </Page>
  );
}
