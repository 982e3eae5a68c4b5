import { Component, type ReactNode } from "react";
import { Button } from "./Controls";
import { Empty } from "./States";

/** Keeps the rest of the page when a part fails, as one that is loaded late does after an upgrade. */
export class Boundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    if (!this.state.failed) return this.props.children;
    return (
      <Empty
        icon="warning"
        title="This could not be shown"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        The dashboard may have been upgraded since the page was loaded.
      </Empty>
    );
  }
}
