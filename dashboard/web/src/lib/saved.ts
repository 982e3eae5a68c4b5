/** localStorage, which a browser may refuse. */
export const saved = {
  get(key: string): string | undefined {
    try {
      return localStorage.getItem(`winch.${key}`) ?? undefined;
    } catch {
      return undefined;
    }
  },
  set(key: string, value: string) {
    try {
      localStorage.setItem(`winch.${key}`, value);
    } catch {
      // It then lasts until the page is left.
    }
  },
};
