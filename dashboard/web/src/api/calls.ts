import { ConnectError } from "@connectrpc/connect";
import { useEffect, useEffectEvent, useState } from "react";

export interface Read<T> {
  /** While loading, these two are the previous call's. */
  data?: T;
  error?: ConnectError;
  loading: boolean;
  reload: () => void;
}

/** Makes a call that changes nothing, and again whenever version changes. */
export function useRead<T>(call: (signal: AbortSignal) => Promise<T>, version: string): Read<T> {
  const [round, setRound] = useState(0);
  const [result, setResult] = useState<{ key?: string; data?: T; error?: ConnectError }>({});
  const key = `${round} ${version}`;
  const start = useEffectEvent(call);
  useEffect(() => {
    const attempt = new AbortController();
    start(attempt.signal).then(
      (data) => attempt.signal.aborted || setResult({ key, data }),
      (error) => attempt.signal.aborted || setResult({ key, error: ConnectError.from(error) }),
    );
    return () => attempt.abort();
  }, [key]);
  return { data: result.data, error: result.error, loading: result.key !== key, reload: () => setRound(round + 1) };
}

/** Tracks a call that changes something. It is never repeated by itself. */
export function useWrite() {
  const [state, setState] = useState<{ busy?: boolean; error?: ConnectError }>({});
  async function run(call: () => Promise<unknown>) {
    setState({ busy: true });
    try {
      await call();
      setState({});
    } catch (error) {
      setState({ error: ConnectError.from(error) });
    }
  }
  return { busy: state.busy === true, error: state.error, run };
}
