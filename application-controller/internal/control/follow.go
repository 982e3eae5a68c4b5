package control

import (
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow calls changed when an object comes, goes or is updated, but not for those that are there at the start.
func Follow[T client.Object](informer cache.Informer, changed func(object, before T, updated bool)) error {
	report := func(item, earlier any) {
		if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		before, updated := earlier.(T)
		if object, ok := item.(T); ok && (!updated || before.GetResourceVersion() != object.GetResourceVersion()) {
			changed(object, before, updated)
		}
	}
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, initial bool) {
			if !initial {
				report(item, nil)
			}
		},
		UpdateFunc: func(before, after any) { report(after, before) },
		DeleteFunc: func(item any) { report(item, nil) },
	})
	return err
}
