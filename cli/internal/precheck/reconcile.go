package precheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	kustomizev1 "github.com/winchcd/winch/apis/kustomize/v1"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/text"
)

// previewsAtOnce bounds the render processes and port-forwards.
const previewsAtOnce = 4

// forecast is the preview of one Kustomization or HelmRelease. Its findings are its own until all previews have ended.
type forecast struct {
	object
	Plan
	config *rest.Config
	// controller is the Deployment that handles the object, or one with no flags.
	controller *controller
	source     helmv2.ChartReference
	rendered   []*object
	// claims holds the names of what is applied, by a key that no other cluster's shares.
	claims map[string]string
}

func (s *survey) previewAll(ctx context.Context, progress func(format string, args ...any)) {
	var forecasts []*forecast
	for _, o := range s.objects {
		name := map[string]string{
			kustomizev1.GroupVersion.Group + "/Kustomization": kustomizeController, helmv2.GroupVersion.Group + "/HelmRelease": helmController,
		}[o.id().Group+"/"+o.GetKind()]
		if name != "" {
			forecasts = append(forecasts, &forecast{
				object: object{Unstructured: o.Unstructured, report: &Report{}}, Plan: Plan{Object: o.id().String()},
				config: s.config, controller: s.controllerFor(o, name), claims: map[string]string{},
			})
		}
	}
	slices.SortStableFunc(forecasts, func(a, b *forecast) int { return cmp.Compare(b.GetKind(), a.GetKind()) })
	progress("previewing the first reconcile of %d Kustomizations and HelmReleases", len(forecasts))
	var running sync.WaitGroup
	slots := make(chan struct{}, previewsAtOnce)
	for _, f := range forecasts {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			f.run(ctx)
		})
	}
	running.Wait()

	noteRivals(forecasts)
	for _, f := range forecasts {
		s.checkSourceOf(f)
		for _, o := range f.rendered {
			s.checkRendered(o, f)
		}
		s.Plans, s.Findings = append(s.Plans, f.Plan), append(s.Findings, f.report.Findings...)
	}
}

// checkSourceOf distrusts a preview from an artifact that Winch could not make again. Flux's own go with its pod.
func (s *survey) checkSourceOf(f *forecast) {
	if f.Outcome == Suspended || f.Outcome == NotPreviewed {
		return
	}
	ref := f.source
	// A chart has a source of its own.
	for range 2 {
		found := s.find(ref.Kind, ref.Namespace, ref.Name)
		if len(found) == 0 {
			return
		}
		source := found[0]
		failing := slices.ContainsFunc(listAt(source.Object, "status", "conditions"), func(c any) bool {
			return asMap(c)["type"] == meta.ReadyCondition && asMap(c)["status"] == "False"
		})
		if failing || mapAt(source.Object, "spec")["suspend"] == true {
			f.add(Unjudged, "", "%s is suspended or failing, so Winch would have no artifact, and later perhaps another: resume or mend it, or suspend this too", source.id())
			return
		}
		ref.Kind, ref.Name = source.text("spec", "sourceRef", "kind"), source.text("spec", "sourceRef", "name")
	}
}

// controllerFor follows shards and controllers that watch one namespace.
func (in *inspection) controllerFor(o *object, name string) *controller {
	for _, c := range in.controllers {
		shard, err := labels.Parse(c.value("watch-label-selector"))
		watches := c.value("watch-all-namespaces") == "" || c.isOn("watch-all-namespaces") || c.GetNamespace() == o.GetNamespace()
		if c.name == name && watches && err == nil && shard.Matches(labels.Set(o.GetLabels())) {
			return c
		}
	}
	return &controller{object: &object{}, name: name}
}

func (f *forecast) run(ctx context.Context) {
	var err error
	switch {
	case mapAt(f.object.Object, "spec")["suspend"] == true:
		f.Outcome = Suspended
		return
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case f.GetDeletionTimestamp() != nil:
		err = errors.New("it is being deleted: wait until Flux has finished")
	case f.text("spec", "kubeConfig", "configMapRef", "name") != "":
		err = errors.New("only the controller can sign in to the cluster of spec.kubeConfig.configMapRef: suspend it for the takeover")
	case f.controller.name == helmController:
		err = f.previewRelease(ctx)
	default:
		err = f.previewKustomization(ctx)
	}
	if err != nil {
		f.unjudged("", err.Error())
	}
	if f.Outcome == "" && len(f.Steps) > 0 {
		f.Outcome = Changed
	}
	f.Outcome = cmp.Or(f.Outcome, Unchanged)
}

// maxProblem bounds an error that quotes a whole object.
const maxProblem = 600

func (f *forecast) unjudged(what, problem string) {
	f.Outcome = NotPreviewed
	f.add(Unjudged, "", "%s could not be previewed: %s", cmp.Or(what, "it"), text.Cut(problem, maxProblem))
}

// connect's caller closes the session.
func (f *forecast) connect(ctx context.Context, session *preview.Session) error {
	session.Warn = func(format string, args ...any) { f.add(Differs, "", format, args...) }
	if err := session.Connect(ctx, f.config); err != nil {
		return err
	}
	session.RenderWith(render.Options{NoRemoteBases: f.controller.isOn("no-remote-bases")})
	return nil
}

// keep holds on to the objects of a render that further rules apply to.
func (f *forecast) keep(r *preview.Render) {
	f.Revision = r.Revision
	mask := r.Masker().Text
	for i, manifest := range r.Manifests {
		if ofInterest.Match(manifest.JSON) {
			f.rendered = append(f.rendered, &object{Unstructured: unstructured.Unstructured{Object: r.Objects[i]}, report: f.report, mask: mask})
		}
	}
}

// checkSourceNamespace keeps the user's rights from rendering what the controller would refuse to.
func (f *forecast) checkSourceNamespace(sourceNamespace string) error {
	if sourceNamespace != "" && sourceNamespace != f.GetNamespace() && f.controller.isOn("no-cross-namespace-refs") {
		return fmt.Errorf("its source is in the namespace %s, which --no-cross-namespace-refs forbids", sourceNamespace)
	}
	return nil
}

var actions = map[meta.DifferenceKind]Action{meta.DifferenceCreate: Create, meta.DifferencePrune: Prune}

func (f *forecast) take(item preview.Item) {
	if item.Problem != "" {
		f.unjudged(nameOf(item), item.Problem)
		return
	}
	step := Step{Action: cmp.Or(actions[item.Kind], Change), Object: nameOf(item)}
	if len(item.Lines) > 0 {
		step.Note = item.Note
	}
	f.Steps = append(f.Steps, step)
}

// nameOf starts from the title, in which secret values are masked.
func nameOf(item preview.Item) string {
	_, name, _ := strings.Cut(item.Title, " ")
	return item.ID.Kind + "/" + strings.TrimPrefix(name, "/")
}

// claim notes that the applier wants something. shown is its name without secret values.
func (f *forecast) claim(key, shown string) { f.claims[f.place()+key] = shown }

// place is empty for the local cluster.
func (f *forecast) place() string {
	if secret := f.text("spec", "kubeConfig", "secretRef", "name"); secret != "" {
		return f.GetNamespace() + "/" + secret + " "
	}
	return ""
}

// noteRivals finds what two appliers want, and what moves from one to another.
func noteRivals(forecasts []*forecast) {
	first, shown := map[string]*forecast{}, map[string]*forecast{}
	for _, f := range forecasts {
		for key, name := range f.claims {
			if rival := first[key]; rival != nil {
				f.add(Differs, "", "%s is wanted by %s too, and stays with whichever has it: take it out of one", name, rival.id())
			} else {
				first[key], shown[f.place()+name] = f, f
			}
		}
	}
	for _, f := range forecasts {
		for i, step := range f.Steps {
			if heir := shown[f.place()+step.Object]; step.Action == Prune && heir != nil && heir != f {
				f.Steps[i].Note = heir.id().String() + " renders it, so it may be handed over instead"
			}
		}
	}
}

// checkRendered judges an object that would be applied. The spec of one that the cluster has as it is was judged there.
func (s *survey) checkRendered(o *object, by *forecast) {
	if by.controller.name == kustomizeController {
		checkArgo(o, "metadata.annotations", mapAt(o.Object, "metadata", "annotations"))
	}
	// Another cluster has its own controllers.
	if by.place() != "" {
		return
	}
	// Flux's CRDs may serve a version that Winch's do not, so a dry run proves nothing.
	s.reportVersions(o)
	name := o.mask(o.id().String())
	if isFluxGroup(o.id().Group) && (by.Outcome == NotPreviewed || slices.ContainsFunc(by.Steps, func(step Step) bool { return step.Object == name })) {
		s.checkObject(o)
	}
}
