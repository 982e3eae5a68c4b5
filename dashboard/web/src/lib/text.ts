/** Cuts each hash of a revision, such as main@sha1:HASH, to seven digits. */
export function shortRevision(revision: string): string {
  return revision.replace(/(?:sha\d+:)?\b([0-9a-f]{7})[0-9a-f]{33,}\b/g, "$1").replace(/refs\/(heads|tags)\//g, "");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Returns a test that passes if each word of the search is in one of the texts. */
export function searcher(search: string): (...texts: string[]) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => {
    const all = words.length > 0 ? texts.join("\n").toLowerCase() : "";
    return words.every((word) => all.includes(word));
  };
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function classes(...names: (string | false | undefined)[]): string {
  return names.filter(Boolean).join(" ");
}
