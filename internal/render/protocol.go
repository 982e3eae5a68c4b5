package render

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/build"
)

// The parent and a worker exchange gob values over the worker's standard input
// and output. The parent sends a job. The worker asks questions, each of which
// gets one answer, and ends with an outcome.

type toWorker struct {
	// One of Job and Task starts a render.
	Job       *build.Job
	Task      Task
	MaxMemory int64
	Answer    answer
}

// answerer is the parent's part in one render.
type answerer func(context.Context, question) answer

type toParent struct {
	Question question
	Outcome  *outcome
}

type verb uint8

const (
	askStat verb = iota + 1
	askList
	askRead
	askRemote
	askSchema
	askUnwrap
	askForTask
)

type question struct {
	Verb         verb
	Path         string
	GroupVersion schema.GroupVersion
	WrappedKey   []byte
	OfTask       any
}

type answer struct {
	Kind     artifact.Kind
	Children []artifact.Child
	Data     []byte
	Remote   build.RemoteAccess
	OfTask   any
	Failure  string
}

type outcome struct {
	Output  build.Output
	OfTask  any
	Secrets []string
	// Failure is already scrubbed.
	Failure string
	// Unsupported says that Failure is that of a build.UnsupportedError.
	Unsupported bool
	// Spent asks for the worker to be replaced: it panicked, or has grown large.
	Spent bool
}

// exitOutOfMemory is the status of a worker that went past its limit.
const exitOutOfMemory = 77
