package install

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
)

// ShardLabel is on what manifests/sharding adds.
const ShardLabel = "winch.dev/shard"

// refuseSharded keeps an install from taking the selectors off the unsharded controllers, which would then fight the shards.
func (i Installer) refuseSharded(ctx context.Context, namespace string) error {
	kube, err := kubernetes.NewForConfig(i.Config)
	if err != nil {
		return err
	}
	deployments, err := Deployments(ctx, kube, namespace)
	if err != nil {
		return err
	}
	for _, deployment := range deployments {
		if deployment.Spec.Template.Labels[ShardLabel] != "" {
			return fmt.Errorf("the Deployment %s is a shard, and after this install the unsharded controllers would work on its objects too\n"+
				"nothing was changed: write gotk-components.yaml with --export and apply your overlay, or delete the shards first", deployment.Name)
		}
	}
	return nil
}
