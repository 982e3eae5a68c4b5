import { sectionOf } from "./kinds";

/** A Ref, or as much of one as an address gives. */
export interface Named {
  group?: string;
  kind: string;
  namespace: string;
  name: string;
}

const nobody: Named = { kind: "", namespace: "", name: "" };

/** Protobuf makes every message field optional, although the server always sets this one. */
export function refOf(holder: { ref?: Named | undefined }): Named {
  return holder.ref ?? nobody;
}

/** Unique among Winch's own kinds. */
export function keyOf(ref: Named): string {
  return `${ref.kind}/${ref.namespace}/${ref.name}`;
}

export function sameObject(a: Named, b: Named): boolean {
  return keyOf(a) === keyOf(b) && (a.group ?? "") === (b.group ?? "");
}

export function qualified(ref: Named): string {
  return ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name;
}

/** Other projects have an Application, an Alert or a Bucket too. */
export function hasPage(ref: Named): boolean {
  const ours = !ref.group || ref.group === "argoproj.io" || ref.group.endsWith(".fluxcd.io");
  return ours && ref.namespace !== "" && sectionOf(ref.kind) !== undefined;
}

export function pathOf(ref: Named): string {
  return `/${[ref.kind.toLowerCase(), ref.namespace, ref.name].map(encodeURIComponent).join("/")}`;
}

/** The graph, with only the object's chain. */
export function graphPathOf(ref: Named): string {
  return `/graph?${new URLSearchParams({ focus: keyOf(ref) })}`;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function compareRefs(a: Named, b: Named): number {
  return compareText(a.name, b.name) || compareText(a.namespace, b.namespace) || compareText(a.kind, b.kind);
}
