import { type Readable, useStore } from "./store";

// The style sheets change layout at the same width.
const query = matchMedia("(max-width: 760px)");

const narrow: Readable<boolean> = {
  get: () => query.matches,
  subscribe(listener) {
    query.addEventListener("change", listener);
    return () => query.removeEventListener("change", listener);
  },
};

export function useNarrow(): boolean {
  return useStore(narrow);
}
