package plan

// Application is an Argo CD Application.
type Application struct {
	// Options are those of the Application, which an object's own override.
	Options SyncOptions
}
