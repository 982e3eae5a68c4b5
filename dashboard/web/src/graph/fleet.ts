import type { Application, Component } from "../gen/dashboard_pb";
import { compareRefs, keyOf, type Named, refOf } from "../lib/refs";
import { applicationLook, componentLook, lookOf, waitsForDependency } from "../ui/looks";
import type { Inlet, Vertex } from "./vertices";

const unseen = { ...lookOf("Unknown"), label: "Missing or hidden" };

/** Every application, and whatever one depends on, was made by or reads. */
export function fleetVertices(
  apps: ReadonlyMap<string, Application>,
  components: Component[],
  sources: boolean,
): Vertex[] {
  const componentsByKey = new Map(components.map((each) => [keyOf(refOf(each)), each]));
  const wanted = new Map<string, Named>([...apps].map(([key, app]) => [key, refOf(app)]));

  function inlet(ref: Named, relation: Inlet["relation"], blocks = false): Inlet {
    wanted.set(keyOf(ref), ref);
    return { from: keyOf(ref), relation, blocks };
  }

  function inletsOf(app: Application): Inlet[] {
    const unready = app.dependsOn.filter((ref) => apps.get(keyOf(ref))?.ready !== "True");
    // If all are ready, it waits for one of them to reach its own revision.
    const awaited = waitsForDependency(app) ? (unready.length > 0 ? unready : app.dependsOn) : [];
    const fails = (ref: Named) => app.ready !== "True" && componentsByKey.get(keyOf(ref))?.ready === "False";
    return [
      ...app.dependsOn.map((ref) => inlet(ref, "dependency", awaited.includes(ref))),
      ...(app.parent ? [inlet(app.parent, "parent")] : []),
      ...(sources ? app.sources.map((ref) => inlet(ref, "source", fails(ref))) : []),
    ];
  }

  const vertices: Vertex[] = [];
  // This also visits what inlet adds on the way.
  for (const [id, ref] of wanted) {
    const [app, component] = [apps.get(id), componentsByKey.get(id)];
    const vertex: Vertex = {
      id,
      ref,
      summary: ref.namespace,
      message: (app ?? component)?.message ?? "",
      looks: [unseen],
      inlets: [],
    };
    if (app) {
      vertex.looks = [applicationLook(app)];
      vertex.inlets = inletsOf(app);
    } else if (component) {
      vertex.looks = [componentLook(component)];
      vertex.inlets = sources ? component.inputs.map((input) => inlet(input, "source")) : [];
    }
    vertices.push(vertex);
  }
  return vertices.sort((a, b) => compareRefs(a.ref, b.ref));
}
