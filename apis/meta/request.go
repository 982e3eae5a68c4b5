package meta

const (
	// SyncRequestAnnotation holds a SyncRequest as JSON.
	SyncRequestAnnotation = "winch.dev/sync-request"
	// ApproverAnnotation names who made the request. An admission policy holds
	// it to the authenticated user, and a request without it is refused.
	ApproverAnnotation = "winch.dev/approver"
)

// SyncAction is what a SyncRequest asks for.
type SyncAction string

// The values of SyncAction.
const (
	ActionSync      SyncAction = "Sync"
	ActionRollback  SyncAction = "Rollback"
	ActionTerminate SyncAction = "Terminate"
)

// SyncRequest is a person's decision about an applier. Each is acted on once.
type SyncRequest struct {
	// ID is unique to the request.
	ID     string     `json:"id"`
	Action SyncAction `json:"action"`

	// Revision and Digest name the render that the person saw. A Sync needs
	// both, and is refused if the render differs. A Rollback may give Digest.
	Revision string `json:"revision,omitempty"`
	Digest   string `json:"digest,omitempty"`

	// Generation, if given, is that of the spec that the person saw. The request is refused under any other.
	Generation int64 `json:"generation,omitempty"`

	// To is the ID of the SyncRecord that a Rollback returns to.
	To int64 `json:"to,omitempty"`

	// Prune deletes what left the render even if pruning is off, the render is
	// empty, other appliers are awaited or the object asks for confirmation.
	Prune bool `json:"prune,omitempty"`

	// Resources limits a Sync to these inventory ids, and skips hooks.
	Resources []string `json:"resources,omitempty"`
}

// SyncRequestStatus is the answer to a SyncRequest.
type SyncRequestStatus struct {
	// ID is the request's.
	ID string `json:"id"`

	// Sync is the entry of status.syncs that the request started or ended.
	// +optional
	Sync int64 `json:"sync,omitempty"`

	// Refusal says why the request was not carried out.
	// +optional
	Refusal string `json:"refusal,omitempty"`
}
