import { Store, useStore } from "../lib/store";
import { Button } from "./Controls";
import { Notice } from "./States";

const current = new Store<{ tone: "good" | "bad"; text: string } | undefined>(undefined);

/** Bad news stays until it is dismissed. */
export function toast(tone: "good" | "bad", text: string) {
  const message = { tone, text };
  current.set(message);
  if (tone === "good") setTimeout(() => current.get() === message && current.set(undefined), 5000);
}

export function Toast() {
  const message = useStore(current);
  const dismiss = <Button icon="close" variant="plain" aria-label="Dismiss" onClick={() => current.set(undefined)} />;
  return (
    <div className="toast" aria-live="polite">
      {message && (
        <Notice tone={message.tone} action={dismiss}>
          {message.text}
        </Notice>
      )}
    </div>
  );
}
