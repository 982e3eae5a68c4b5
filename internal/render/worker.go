package render

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/render/build"
)

// workerArgument is the whole command line of a worker.
const workerArgument = "--winch-render-worker"

const (
	memoryCheckInterval = 10 * time.Millisecond
	// A worker that holds more than this after a job is replaced, which is the
	// surest way to give the memory back.
	spentMemory = 96 << 20
	// maxFailureLength keeps a message that quotes a whole file fit for a status.
	maxFailureLength = 4000
)

// RunIfWorker must be the first line of main and of TestMain. In a child that a
// Renderer started, it serves renders and exits. Otherwise it returns at once.
func RunIfWorker() {
	if len(os.Args) != 2 || os.Args[1] != workerArgument {
		return
	}
	if err := bindChildren(); err != nil {
		log.Fatalf("tying a worker's children to it: %v", err)
	}
	w := &worker{inbox: make(chan toWorker), out: gob.NewEncoder(os.Stdout), stderr: os.Stderr}
	// Libraries print warnings, which must reach neither the pipe nor a log.
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		os.Stdout, os.Stderr = null, null
	}
	log.SetFlags(0)
	// One processor builds; the other keeps the memory watch running.
	runtime.GOMAXPROCS(2)

	go w.listen(gob.NewDecoder(os.Stdin))
	for message := range w.inbox {
		w.send(toParent{Outcome: w.do(message)})
	}
}

// worker is the child's end of the pipe, and the build.Host of its jobs.
type worker struct {
	inbox  chan toWorker
	out    *gob.Encoder
	stderr io.Writer
}

// listen reads even during a build, so that the worker dies with its parent.
func (w *worker) listen(in *gob.Decoder) {
	for {
		var message toWorker
		if in.Decode(&message) != nil {
			exitWithChildren()
		}
		w.inbox <- message
	}
}

func (w *worker) send(message toParent) {
	if w.out.Encode(message) != nil {
		exitWithChildren()
	}
}

func (w *worker) do(start toWorker) (result *outcome) {
	defer watchMemory(start.MaxMemory)()
	secrets := build.NewSecrets()
	// The parent reports the last line of a worker that log.Fatal has ended.
	log.SetOutput(scrubbedLog{secrets, w.stderr})
	defer func() {
		if cause := recover(); cause != nil {
			message := fmt.Sprintf("panic: %v", cause)
			if start.Job != nil {
				message = fmt.Sprintf("rendering %s: %s", start.Job.Path, message)
			}
			result = &outcome{Failure: describe(secrets, message), Spent: true}
		}
	}()

	result, err := w.run(start, secrets)
	if err != nil {
		result = &outcome{Failure: describe(secrets, err.Error()), Unsupported: errors.As(err, new(*build.UnsupportedError))}
	} else {
		result.Secrets = secrets.Rendered.Reveal()
	}
	result.Spent = memoryInUse() > spentMemory
	return result
}

func (w *worker) run(start toWorker, secrets *build.Secrets) (*outcome, error) {
	if start.Task != nil {
		output, err := start.Task.Run(w.askForTask, secrets.Rendered)
		return &outcome{OfTask: output}, err
	}
	output, err := build.Run(*start.Job, w, secrets)
	if err != nil {
		return nil, err
	}
	return &outcome{Output: *output}, nil
}

// describe makes a message fit to show. It scrubs before it cuts, since half a
// secret would not be recognised.
func describe(secrets *build.Secrets, message string) string {
	message = strings.TrimSpace(secrets.Scrub(message))
	if len(message) > maxFailureLength {
		message = message[:maxFailureLength/2] + " [...] " + message[len(message)-maxFailureLength/2:]
	}
	return strings.ToValidUTF8(message, "?")
}

type scrubbedLog struct {
	secrets *build.Secrets
	to      io.Writer
}

func (l scrubbedLog) Write(entry []byte) (int, error) {
	_, err := fmt.Fprintln(l.to, strings.ReplaceAll(describe(l.secrets, string(entry)), "\n", " "))
	return len(entry), err
}

// watchMemory ends the process if it outgrows limit before stop is called.
func watchMemory(limit int64) (stop func()) {
	// Collect hard near the limit, so that garbage alone never trips it.
	debug.SetMemoryLimit(limit / 10 * 8)
	stopped := make(chan struct{})
	go func() {
		ticker := time.NewTicker(memoryCheckInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				if memoryInUse() > limit {
					os.Exit(exitOutOfMemory)
				}
			}
		}
	}()
	return func() { close(stopped) }
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64()) //nolint:gosec // Far below the range.
}

func (w *worker) ask(q question) (answer, error) {
	w.send(toParent{Question: q})
	a := (<-w.inbox).Answer
	if a.Failure != "" {
		return a, errors.New(a.Failure)
	}
	return a, nil
}

func (w *worker) Stat(path string) (artifact.Kind, error) {
	a, err := w.ask(question{Verb: askStat, Path: path})
	return a.Kind, err
}

func (w *worker) List(path string) ([]artifact.Child, error) {
	a, err := w.ask(question{Verb: askList, Path: path})
	return a.Children, err
}

func (w *worker) Read(path string) (artifact.Kind, []byte, error) {
	a, err := w.ask(question{Verb: askRead, Path: path})
	return a.Kind, a.Data, err
}

func (w *worker) AllowRemote() (build.RemoteAccess, error) {
	a, err := w.ask(question{Verb: askRemote})
	return a.Remote, err
}

func (w *worker) Schema(gv schema.GroupVersion) ([]byte, error) {
	a, err := w.ask(question{Verb: askSchema, GroupVersion: gv})
	return a.Data, err
}

func (w *worker) Unwrap(request []byte) ([]byte, error) {
	a, err := w.ask(question{Verb: askUnwrap, WrappedKey: request})
	return a.Data, err
}
