import { type SubmitEvent, useState } from "react";
import { signInWithPassword } from "../api/session";
import type { GetSessionResponse, SignInMethod } from "../gen/dashboard_pb";
import { addressWith, setQuery, useQuery } from "../lib/query";
import { Button } from "../ui/Controls";
import { useTitle } from "../ui/Page";
import { Notice } from "../ui/States";
import logo from "./logo.svg";
import { ThemeButton } from "./ThemeButton";

const flowErrors = new Map([
  ["expired", "That sign-in took too long, or began in another browser. Try again."],
  ["denied", "The provider did not sign you in."],
  ["refused", "The provider's answer was not accepted for this dashboard. An administrator can see why in its log."],
  ["unavailable", "The provider does not answer. Try again, or tell an administrator."],
]);

/** It is shown at the address that was asked for, so that signing in leads back there. */
export function SignIn({ session, ended }: { session: GetSessionResponse; ended: boolean | undefined }) {
  useTitle("Sign in");
  const flowError = flowErrors.get(useQuery().get("sign-in-error") ?? "");
  const next = new URLSearchParams({ next: addressWith({ "sign-in-error": "" }) });
  return (
    <main className="gate">
      <div className="card sign-in">
        <img src={logo} alt="" width={40} height={40} />
        <h1>{session.local ? "Open the printed address" : "Sign in to Winch"}</h1>
        {session.local ? (
          <p className="muted">
            Open the whole address that <code>winch ui</code> printed in your terminal. It holds a token, which is new
            for each run.
          </p>
        ) : (
          <p className="muted">You will see and do what the cluster's RBAC allows you.</p>
        )}
        {ended && !session.local && (
          <Notice tone="quiet">Your session has ended. Sign in to go on where you were.</Notice>
        )}
        {flowError && <Notice tone="bad">{flowError}</Notice>}
        {session.methods
          .filter((method) => !method.password)
          .map((method) => (
            <a
              key={method.name}
              className="button primary"
              href={`/auth/${encodeURIComponent(method.name)}/login?${next}`}
            >
              Sign in with {method.label || method.name}
            </a>
          ))}
        {session.methods
          .filter((method) => method.password)
          .map((method) => (
            <PasswordForm key={method.name} method={method} />
          ))}
      </div>
      <ThemeButton />
    </main>
  );
}

function PasswordForm({ method }: { method: SignInMethod }) {
  const [state, setState] = useState<{ busy?: boolean; problem?: string }>({});
  const label = `Sign in with ${method.label || method.name}`;
  async function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    setState({ busy: true });
    setQuery({ "sign-in-error": "" });
    const problem = await signInWithPassword(method.name, String(form.get("username")), String(form.get("password")));
    setState({ busy: !problem, problem });
  }
  return (
    <form method="post" aria-label={label} onSubmit={submit}>
      <label>
        User name
        <input name="username" autoComplete="username" autoCapitalize="none" spellCheck={false} required />
      </label>
      <label>
        Password
        <input name="password" type="password" autoComplete="current-password" required />
      </label>
      {state.problem && <Notice tone="bad">{state.problem}</Notice>}
      <Button type="submit" busy={state.busy}>
        {label}
      </Button>
    </form>
  );
}
