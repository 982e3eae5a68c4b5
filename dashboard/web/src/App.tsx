import { Link, Route, Switch } from "wouter";
import { loadSession, session } from "./api/session";
import { ApplicationPage } from "./application/ApplicationPage";
import { Clusters } from "./catalog/Clusters";
import { Components } from "./catalog/Components";
import { Dependencies } from "./graph/Dependencies";
import { kindNamed, sectionOf } from "./lib/kinds";
import { useStore } from "./lib/store";
import { Overview } from "./overview/Overview";
import { Shell } from "./shell/Shell";
import { SignIn } from "./shell/SignIn";
import { Page } from "./ui/Page";
import { Empty, Failure } from "./ui/States";

export function App() {
  const { answer, error, ended } = useStore(session);
  if (!answer) {
    return <main className="gate">{error && <Failure error={error} retry={loadSession} />}</main>;
  }
  if (!answer.user) {
    return <SignIn session={answer} ended={ended} />;
  }
  return (
    <Shell user={answer.user} local={answer.local}>
      <Switch>
        <Route path="/" component={Overview} />
        <Route path="/graph" component={Dependencies} />
        <Route path="/clusters" component={Clusters} />
        {(["sources", "images", "alerts"] as const).map((section) => (
          <Route key={section} path={`/${section}`}>
            <Components key={section} section={section} />
          </Route>
        ))}
        <Route path="/:kind/:namespace/:name">{(params) => <ObjectPage {...params} />}</Route>
        <Route component={NoSuchPage} />
      </Switch>
    </Shell>
  );
}

function ObjectPage({ kind: spelt, namespace, name }: { kind: string; namespace: string; name: string }) {
  const kind = kindNamed(spelt);
  const section = kind && sectionOf(kind);
  if (!kind || !section) {
    return <NoSuchPage />;
  }
  return section === "applications" ? (
    <ApplicationPage key={`${kind}/${namespace}/${name}`} kind={kind} namespace={namespace} name={name} />
  ) : (
    <Components key={section} section={section} chosen={{ kind, namespace, name }} />
  );
}

function NoSuchPage() {
  return (
    <Page title="Not found" bare>
      <Empty icon="search" title="There is no such page" action={<Link href="/">Go to the applications</Link>}>
        An object's address is /kind/namespace/name, for one of Winch's kinds.
      </Empty>
    </Page>
  );
}
