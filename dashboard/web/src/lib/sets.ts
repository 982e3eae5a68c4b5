/** A copy of the set, with or without the items. */
export function withItems<T>(set: ReadonlySet<T>, items: Iterable<T>, present: boolean): Set<T> {
  const next = new Set(set);
  for (const item of items) {
    if (present) next.add(item);
    else next.delete(item);
  }
  return next;
}
