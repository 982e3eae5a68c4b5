import type { ConnectError } from "@connectrpc/connect";
import { explain } from "../api/client";
import type { Difference } from "../gen/dashboard_pb";
import { Button } from "../ui/Controls";
import { Notice } from "../ui/States";
import { Differences } from "./Differences";

interface Props {
  error: ConnectError;
  differences: Difference[];
  retry: () => void;
}

/** Stands in for a diff that could not be had. */
export function Reported({ error, differences, retry }: Props) {
  return (
    <>
      <Notice tone="warn" action={<Button onClick={retry}>Try again</Button>}>
        <strong>The diff could not be made.</strong> {explain(error)}
        <p>
          {differences.length > 0
            ? "These are the objects that its controller reports, up to twenty and without values."
            : "Its controller reports no object that differs."}
        </p>
      </Notice>
      <Differences differences={differences} />
    </>
  );
}
