import "./catalog.css";
import { useMemo } from "react";
import { Link } from "wouter";
import { components } from "../api/feeds";
import type { Component } from "../gen/dashboard_pb";
import { type Section, sectionOf } from "../lib/kinds";
import { useQuery } from "../lib/query";
import { compareRefs, compareText, graphPathOf, keyOf, type Named, pathOf, qualified, refOf } from "../lib/refs";
import { useStore } from "../lib/store";
import { capitalised, searcher } from "../lib/text";
import { Badge } from "../ui/Badge";
import { Filter, Search } from "../ui/Controls";
import type { IconName } from "../ui/Icon";
import { componentLook, urgencyOf } from "../ui/looks";
import { Page } from "../ui/Page";
import { Awaited, Empty, NoMatch, Notice, Warnings } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Ago, Identity, Nothing, RefLinks, Revision } from "../ui/Values";

type Listed = Exclude<Section, "applications">;

const name: Column<Component> = {
  name: "name",
  head: "Name",
  cell: (each) => <Identity of={refOf(each)} href={pathOf(refOf(each))} />,
};
const status: Column<Component> = {
  name: "status",
  head: "Status",
  cell: (each) => (
    <>
      <Badge of={componentLook(each)} />
      {each.ready !== "True" && each.message && <p className="minor">{each.message}</p>}
    </>
  ),
};
const subject = (head: string): Column<Component> => ({
  name: "subject",
  head,
  cell: (each) => (each.subject ? <span className="wrap">{each.subject}</span> : <Nothing />),
});
const revision = (head: string): Column<Component> => ({
  name: "revision",
  head,
  cell: (each) => <Revision of={each.revision} />,
});
const inputs = (head: string): Column<Component> => ({
  name: "inputs",
  head,
  cell: (each) => <RefLinks to={each.inputs} />,
});
const updated: Column<Component> = { name: "time", head: "Updated", cell: (each) => <Ago time={each.updatedAt} /> };
const users: Column<Component> = {
  name: "users",
  head: "Used by",
  cell: (each) => <Link href={graphPathOf(refOf(each))}>See graph</Link>,
};

const pages: Record<Listed, { about: string; icon: IconName; columns: Column<Component>[] }> = {
  sources: {
    about: "Repositories, charts, buckets and generators that applications come from",
    icon: "branch",
    columns: [name, status, subject("Location"), revision("Revision"), inputs("Reads"), updated, users],
  },
  images: {
    about: "Registries that are scanned, policies that choose a tag, and automations that commit it",
    icon: "box",
    columns: [name, status, subject("Image or policy"), revision("Latest"), inputs("Reads"), updated],
  },
  alerts: {
    about: "What is sent out, through which providers, and the webhooks that come in",
    icon: "bell",
    columns: [name, status, subject("About"), inputs("Uses")],
  },
};

function mostUrgentFirst(a: Component, b: Component): number {
  return (
    urgencyOf(componentLook(b)) - urgencyOf(componentLook(a)) ||
    compareText(refOf(a).kind, refOf(b).kind) ||
    compareRefs(refOf(a), refOf(b))
  );
}

export function Components({ section, chosen }: { section: Listed; chosen?: Named }) {
  const { about, icon, columns } = pages[section];
  const { data, error } = useStore(components);
  const query = useQuery();
  const all = useMemo(
    () => data?.components.filter((each) => sectionOf(refOf(each).kind) === section).sort(mostUrgentFirst) ?? [],
    [data, section],
  );
  const found = searcher(query.get("q") ?? "");
  const rows = all.filter((each) => {
    const ref = refOf(each);
    const kept = (["kind", "namespace"] as const).every((field) => (query.get(field) || ref[field]) === ref[field]);
    return kept && found(qualified(ref), ref.kind, each.subject, each.revision);
  });
  const title = capitalised(section);
  return (
    <Page title={title} about={about}>
      {data ? (
        <Warnings of={data.warnings} />
      ) : (
        <Awaited what={`Loading the ${section}`} error={error} retry={components.retry} />
      )}
      {data && chosen && !all.some((each) => keyOf(refOf(each)) === keyOf(chosen)) && (
        <Notice tone="warn">
          {chosen.kind} {qualified(chosen)} does not exist, or you may not read it.
        </Notice>
      )}
      {data && all.length === 0 && (
        <Empty icon={icon} title={`No ${section} to show`}>
          There are none that you may read.
        </Empty>
      )}
      {all.length > 0 && (
        <>
          <div className="toolbar">
            <Search label={`Search ${section}`} />
            <Filter name="kind" label="Kind" values={all.map((each) => refOf(each).kind)} />
            <Filter name="namespace" label="Namespace" values={all.map((each) => refOf(each).namespace)} />
          </div>
          {rows.length > 0 ? (
            <Table
              label={title}
              className="catalog"
              columns={columns}
              rows={rows}
              keyOf={(each) => keyOf(refOf(each))}
              reveal={chosen && keyOf(chosen)}
            />
          ) : (
            <NoMatch parameters={["q", "kind", "namespace"]} />
          )}
        </>
      )}
    </Page>
  );
}
