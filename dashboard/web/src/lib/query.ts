import { useMemo } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";

type Changes = Record<string, string | undefined>;

export function useQuery(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** The present address, with some parameters changed. An empty one is left out. */
export function addressWith(changes: Changes): string {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return location.pathname + (query.size > 0 ? `?${query}` : "");
}

/** For a filter, which the Back button should pass over. */
export function setQuery(changes: Changes) {
  navigate(addressWith(changes), { replace: true });
}

export function pushQuery(changes: Changes) {
  navigate(addressWith(changes));
}
