package reconciler

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/application"
	"github.com/winchcd/winch/internal/delivery"
)

func (h *host) namespaceMetadata() *argov1.NamespaceMetadata {
	if _, wanted := application.Namespace(h.app, nil); wanted {
		return h.app.Spec.SyncPolicy.ManagedNamespaceMetadata
	}
	return nil
}

// namespaceIsOutdated reports whether the namespace has yet to get the metadata that the spec has for it.
func (h *host) namespaceIsOutdated() bool {
	synced := h.app.Status.Winch.NamespaceMetadata
	if state := h.app.Status.OperationState; h.app.Status.Winch.ReportedSync == 0 && state != nil && state.SyncResult != nil && synced == nil {
		// Argo CD did the last sync.
		synced = state.SyncResult.ManagedNamespaceMetadata
	}
	wanted := h.namespaceMetadata()
	return wanted != nil && !equality.Semantic.DeepEqual(wanted, synced)
}

// prepareNamespace does what CreateNamespace=true asks for, before a sync's first step.
func (h *host) prepareNamespace(ctx context.Context, render *delivery.Render) error {
	if namespace, wanted := application.Namespace(h.app, render.Manifests()); wanted {
		ctx, cancel := context.WithTimeout(ctx, h.options.timeout)
		defer cancel()
		t := h.state.target
		if refusal := t.permit(namespace.ID); refusal != nil {
			// A project need not allow Namespaces for one that needs nothing done.
			resource, err := t.Cluster.Resolve(ctx, namespace.Kind())
			if err != nil {
				return err
			}
			if live, err := t.Read(ctx, resource, namespace.ID); err != nil || live == nil || h.namespaceMetadata() != nil {
				return h.fail(argov1.NotPermittedReason, refusal)
			}
		} else if err := application.EnsureNamespace(ctx, t.Applier, h.app, namespace); err != nil {
			return err
		}
	}
	h.app.Status.Winch.NamespaceMetadata = h.namespaceMetadata()
	return nil
}
