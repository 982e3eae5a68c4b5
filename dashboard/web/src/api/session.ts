import { ConnectError } from "@connectrpc/connect";
import type { GetSessionResponse } from "../gen/dashboard_pb";
import { saved } from "../lib/saved";
import { Store } from "../lib/store";
import { api, credentials } from "./client";

interface Session {
  answer?: GetSessionResponse;
  error?: ConnectError;
  /** True if there was a user until a call was refused. */
  ended?: boolean;
}

export const session = new Store<Session>({});

let offeredToken: string | undefined;

function takeToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    offeredToken = token;
    history.replaceState(null, "", location.pathname + location.search);
  }
  return Boolean(token);
}

export async function loadSession() {
  try {
    let answer = await api.getSession({});
    // Anywhere but under `winch ui`, a link with a token would sign its reader in as its author.
    if (answer.local) {
      credentials.token = offeredToken ?? saved.get("token");
      answer = await api.getSession({});
      if (answer.user && credentials.token) saved.set("token", credentials.token);
    }
    session.set({ answer });
  } catch (error) {
    session.set({ error: ConnectError.from(error) });
  }
}

export function startSession() {
  credentials.onRejected = () => {
    const { answer } = session.get();
    if (answer?.user) session.set({ answer: { ...answer, user: undefined }, ended: true });
  };
  takeToken();
  void loadSession();
  // An address that differs only in its token loads no page.
  addEventListener("hashchange", () => takeToken() && void loadSession());
  document.addEventListener("visibilitychange", followUser);
  addEventListener("focus", followUser);
}

/** Someone else may have signed in from another tab, and would act under this one's name. */
async function followUser() {
  const shown = session.get().answer?.user;
  if (!shown || document.hidden) return;
  const now = await api.getSession({}).catch(() => undefined);
  if (now?.user && now.user.name !== shown.name) location.reload();
}

/** Returns what went wrong. Otherwise it loads the page again, so that nothing is left of an earlier user's. */
export async function signInWithPassword(method: string, username: string, password: string) {
  const response = await post(`/auth/${encodeURIComponent(method)}/password`, { username, password });
  switch (response?.status) {
    case 204:
      location.reload();
      return undefined;
    case 401:
      return "The user name or the password is wrong.";
    case 429: {
      const seconds = Number(response.headers.get("Retry-After"));
      const wait = seconds > 90 ? `${Math.ceil(seconds / 60)} minutes` : `${seconds} seconds`;
      return `There have been too many attempts. Try again ${seconds > 0 ? `in ${wait}` : "later"}.`;
    }
    case 502:
      return "The directory does not answer. Try again, or tell an administrator.";
    case undefined:
      return "The dashboard's server does not answer.";
    default:
      return `Signing in failed with HTTP status ${response?.status}.`;
  }
}

export async function signOut(): Promise<boolean> {
  const done = (await post("/auth/logout", {}))?.ok === true;
  if (done) location.assign("/");
  return done;
}

function post(path: string, body: object): Promise<Response | undefined> {
  const headers = { "Content-Type": "application/json" };
  return fetch(path, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => undefined);
}
