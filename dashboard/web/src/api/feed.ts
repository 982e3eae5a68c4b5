import { Code, ConnectError } from "@connectrpc/connect";
import { type Readable, Store } from "../lib/store";
import { isRefusal } from "./client";

// The server sends a sign of life every fifteen seconds.
const longestSilence = 40_000;
// A stream that breaks sooner than this has not recovered.
const shortestRun = 5_000;
const firstDelay = 500;
const longestDelay = 10_000;

interface FeedState<T> {
  status: "connecting" | "live" | "interrupted" | "refused" | "finished";
  /** It outlives an interruption, but not a refusal. */
  data?: T;
  error?: ConnectError;
}

interface Source<Message, T> {
  open(signal: AbortSignal): AsyncIterable<Message>;
  /** first is true for the first message of each connection. */
  fold(data: T | undefined, message: Message, first: boolean): T | undefined;
  /** True for a log: it may end, and its trouble is not the page's. */
  finite?: boolean;
}

interface Running {
  get(): FeedState<unknown>;
  heardAt: number;
  retry(): void;
}

const running = new Set<Running>();

/** The worst state of the feeds behind the page. staleSince is set if old data is on show. */
export const connection = new Store<{
  status?: FeedState<unknown>["status"];
  staleSince?: number;
  error?: ConnectError;
}>({});

function summarise() {
  const feeds = [...running];
  const order = ["interrupted", "connecting", "live"] as const;
  const status = order.find((each) => feeds.some((feed) => feed.get().status === each));
  const stale = feeds.find((feed) => feed.get().status === "interrupted" && feed.get().data !== undefined);
  connection.set({ status, staleSince: stale?.heardAt, error: stale?.get().error });
}

export function reconnect() {
  for (const feed of running) if (feed.get().status === "interrupted") feed.retry();
}

addEventListener("online", reconnect);

/** A stream that is open while something shows it and the tab is visible: HTTP/1.1 gives all tabs six connections. */
export class Feed<Message, T> implements Readable<FeedState<T>> {
  heardAt = 0;
  readonly #source: Source<Message, T>;
  readonly #state = new Store<FeedState<T>>({ status: "connecting" });
  #readers = 0;
  #failures = 0;
  #attempt?: AbortController;
  #timer?: number;

  constructor(source: Source<Message, T>) {
    this.#source = source;
  }

  get = this.#state.get;

  subscribe = (listener: () => void) => {
    const unsubscribe = this.#state.subscribe(listener);
    if (this.#readers++ === 0) {
      if (!this.#source.finite) running.add(this);
      document.addEventListener("visibilitychange", this.retry);
      this.retry();
      summarise();
    }
    return () => {
      unsubscribe();
      if (--this.#readers === 0) {
        running.delete(this);
        document.removeEventListener("visibilitychange", this.retry);
        this.#close();
        summarise();
      }
    };
  };

  retry = () => {
    this.#close();
    if (!document.hidden) void this.#read();
  };

  #close() {
    clearTimeout(this.#timer);
    this.#attempt?.abort();
    if (this.get().status === "live") this.#set({ status: "connecting", data: this.get().data });
  }

  #set(state: FeedState<T>) {
    const { status, data, error } = this.get();
    if (state.status === status && state.data === data && state.error === error) return;
    this.#state.set(state);
    summarise();
  }

  #after(delay: number, act: () => void) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, delay);
  }

  async #read() {
    const attempt = new AbortController();
    this.#attempt = attempt;
    let openedAt: number | undefined;
    const fail = (error: ConnectError) => {
      if (openedAt !== undefined && Date.now() - openedAt > shortestRun) this.#failures = 0;
      this.#fail(error);
    };
    const giveUp = () => {
      attempt.abort();
      fail(new ConnectError("The dashboard's server has gone silent.", Code.Unavailable));
    };
    try {
      let first = true;
      this.#after(longestSilence, giveUp);
      for await (const message of this.#source.open(attempt.signal)) {
        if (attempt.signal.aborted) return;
        this.#after(longestSilence, giveUp);
        this.heardAt = Date.now();
        openedAt ??= this.heardAt;
        this.#set({ status: "live", data: this.#source.fold(this.get().data, message, first) });
        first = false;
      }
      if (attempt.signal.aborted) return;
      if (!this.#source.finite) throw new ConnectError("The server has closed the stream.", Code.Unavailable);
      clearTimeout(this.#timer);
      this.#set({ status: "finished", data: this.get().data });
    } catch (error) {
      if (!attempt.signal.aborted) fail(ConnectError.from(error));
    }
  }

  #fail(error: ConnectError) {
    const failures = this.#failures++;
    if (error.code === Code.Aborted && failures === 0) {
      this.retry();
      return;
    }
    // A refusal is tried again too, since a right may be granted or the object made.
    this.#after(Math.min(longestDelay, firstDelay * 2 ** failures) * (0.75 + Math.random() / 2), this.retry);
    this.#set(
      isRefusal(error) ? { status: "refused", error } : { status: "interrupted", data: this.get().data, error },
    );
  }
}
