import type { Hook, Step, SyncRecord } from "../gen/dashboard_pb";
import { keyOf, type Named, refOf } from "../lib/refs";
import { counted } from "../lib/text";
import { Badge } from "../ui/Badge";

/** The other phases run only on a failure or a deletion. */
const phases = ["PreSync", "Sync", "PostSync"];

type Position = Pick<Step, "phase" | "wave">;

function compare(a: Position, b: Position): number {
  return phases.indexOf(a.phase) - phases.indexOf(b.phase) || a.wave - b.wave;
}

function contents({ objects, hooks }: Step): string {
  return [objects > 0 && counted(objects, "object"), hooks.length > 0 && counted(hooks.length, "hook")]
    .filter(Boolean)
    .join(", ");
}

/** The order in which a sync would go, if there is more to it than one step. */
export function Plan({ steps }: { steps: Step[] }) {
  const planned = steps.filter((step) => phases.includes(step.phase));
  if (planned.length < 2) return null;
  return (
    <ol className="plan" aria-label="Steps">
      {planned.map((step) => (
        <li key={`${step.phase} ${step.wave}`} className="card">
          <strong>
            {step.phase}, wave {step.wave}
          </strong>
          <span className="minor">{contents(step)}</span>
        </li>
      ))}
    </ol>
  );
}

function stateOf(step: Step, sync: SyncRecord, first: boolean): string {
  if (sync.result === "Succeeded") return sync.result;
  const order = phases.includes(sync.phase) ? compare(step, sync) : Number(!first);
  if (order < 0) return "Succeeded";
  if (order === 0) return sync.result;
  return sync.result === "Running" ? "Pending" : "Skipped";
}

function HookLine({ of, result, message }: { of: Named; result: string; message?: string }) {
  return (
    <p className="hook">
      <span className="wrap">
        <span className="muted">{of.kind}</span> {of.name}
      </span>
      <Badge of={result} />
      {message && <span className="minor">{message}</span>}
    </p>
  );
}

/** How far a sync has come. Without steps, which only a diff has, it shows the hooks that have run. */
export function Progress({ steps, sync }: { steps: Step[]; sync: SyncRecord }) {
  const unplaced = new Set(sync.hooks);
  function runOf(step: Step, ref: Named): Hook | undefined {
    const candidates = [...unplaced].filter((hook) => hook.phase === step.phase && refOf(hook).kind === ref.kind);
    // A generated name is completed when the hook is made.
    const run =
      candidates.find((hook) => refOf(hook).name === ref.name) ??
      candidates.find((hook) => ref.name.endsWith("-") && refOf(hook).name.startsWith(ref.name));
    if (run) unplaced.delete(run);
    return run;
  }
  const planned = steps
    .filter((step) => phases.includes(step.phase))
    .map((step, index) => ({
      step,
      state: stateOf(step, sync, index === 0),
      hooks: step.hooks.map((ref) => ({ ref, run: runOf(step, ref) })),
    }));
  if (planned.length + unplaced.size === 0) return null;
  return (
    <ol className="card rows progress" aria-label="Steps">
      {planned.map(({ step, state, hooks }) => (
        <li key={`${step.phase} ${step.wave}`}>
          <strong>
            {step.phase}, wave {step.wave}
          </strong>
          <span className="muted lead">{contents(step)}</span>
          <Badge of={state} />
          {hooks.map(({ ref, run }) => (
            <HookLine
              key={keyOf(ref)}
              of={run?.ref ?? ref}
              result={run?.result ?? (sync.result === "Running" ? "Pending" : "Skipped")}
              message={run?.message}
            />
          ))}
        </li>
      ))}
      {[...unplaced].map((hook) => (
        <li key={`${hook.phase} ${keyOf(refOf(hook))}`}>
          <strong>{hook.phase}</strong>
          <HookLine of={refOf(hook)} result={hook.result} message={hook.message} />
        </li>
      ))}
    </ol>
  );
}
