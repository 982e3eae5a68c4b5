package detail

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	generatorv1 "github.com/winchcd/winch/apis/generator/v1beta1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/applier"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/render/keyring"
)

// session is one preview of the application. The caller closes it.
type session struct {
	preview.Masking
	warnings []string
}

// takeTurn waits until a render may start. The context that it returns bounds that render.
func (s *scope) takeTurn(ctx context.Context) (_ context.Context, done func(), _ error) {
	late := fmt.Errorf("the render took more than %s (--render-timeout): %w", s.options.RenderTimeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(ctx, s.options.RenderTimeout, late)
	release, err := s.renders.take(ctx, s.app.Namespace)
	if err != nil {
		cancel()
		return nil, nil, fmt.Errorf("waiting for other renders: %w", err)
	}
	return ctx, func() { cancel(); release() }, nil
}

// newSession renders a chart afresh, with its hooks and CRDs, if whole is set. That cannot be compared.
func (s *scope) newSession(ctx context.Context, whole bool) (*session, error) {
	if s.unreachable != nil {
		return nil, s.unreachable
	}
	opened := &session{}
	var inner *preview.Session
	switch {
	case s.app.Application != nil:
		p := &preview.Application{App: s.app.Application.DeepCopy(), ControlNamespace: s.project.namespace}
		opened.Masking, inner = p, &p.Session
	case s.app.Release != nil:
		hr := s.app.Release.DeepCopy()
		p := &preview.HelmRelease{Wanted: hr, Deployed: hr, Options: s.options.Helm, Whole: whole}
		opened.Masking, inner = p, &p.Session
	case s.kustomization != nil:
		p := s.previewKustomization()
		opened.Masking, inner = p, &p.Session
	default:
		return nil, errors.New("the application cannot be decoded")
	}
	inner.OverrideManagers = s.options.OverrideManagers
	inner.Warn = func(format string, args ...any) {
		opened.warnings = append(opened.warnings, tidy(fmt.Sprintf(format, args...)))
	}
	host := preview.Host{Renderer: s.renderer, Target: s.target.Cluster, Permit: s.project.permit, PermitRepository: func(string) error { return nil }}
	if s.lent {
		host.PermitRepository = s.project.repositoryCheck(ctx)
	}
	// A user's own right to an artifact is the right to port-forward for it.
	if s.lent && s.options.InPod {
		host.Download = func(ctx context.Context, url, digest string) (*artifact.Artifact, error) {
			store, err := s.artifacts()
			if err != nil {
				return nil, err
			}
			return store.Open(ctx, url, digest)
		}
	}
	return opened, inner.Attach(ctx, s.inputs.config, host)
}

func (s *scope) previewKustomization() *preview.Kustomization {
	k := s.kustomization.DeepCopy()
	p := &preview.Kustomization{Wanted: k, Deployed: k, Options: kustomization.Options{LenientSubstitution: s.options.LenientSubstitution, AgeSecret: s.options.AgeSecret}}
	if s.lent || s.viewer.config.Impersonate.UserName != "" {
		// Whatever cloud identity this process has is neither the user's nor the application's.
		p.Account = keyring.NoAccount{Err: errors.New("the dashboard decrypts with no cloud identity")}
	}
	return p
}

// permitRender says why the controller would not render the application, for a reason that the render itself does not find.
func (s *scope) permitRender(ctx context.Context) error {
	if s.app.Application != nil {
		return s.project.refusal
	} else if !s.lent {
		return nil
	}
	for _, ref := range s.app.Inputs {
		if err := s.permitSource(ref); err != nil {
			return err
		}
		if ref.Kind == sourcev1.ExternalArtifactKind && !s.options.ExternalArtifacts {
			return s.permitExternal(ctx, ref)
		}
	}
	return nil
}

// permitExternal refuses an ExternalArtifact that no generator makes, whose URL is anyone's choice.
func (s *scope) permitExternal(ctx context.Context, ref inspect.Ref) error {
	external, err := s.inputs.get(ctx, ref, "v1")
	if err != nil {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	maker := inspect.Ref{Kind: generatorv1.ArtifactGeneratorKind, Namespace: ref.Namespace, Name: field(external, "spec", "sourceRef", "name")}.Completed()
	if field(external, "spec", "sourceRef", "kind") == maker.Kind {
		raw, err := s.inputs.get(ctx, maker, generatorv1.GroupVersion.Version)
		var generator generatorv1.ArtifactGenerator
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &generator)
		}
		if applier.OutputOf(&generator, ref.Name) != nil {
			return nil
		} else if inspect.GapOf(err) == inspect.Forbidden || inspect.GapOf(err) == inspect.Unreadable {
			return fmt.Errorf("reading %s: %w", maker, err)
		}
	}
	return forbidden(fmt.Errorf("no ArtifactGenerator makes %s, so it needs --feature-gates=ExternalArtifact=true", ref))
}
