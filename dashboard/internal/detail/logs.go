package detail

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/diff"
	"github.com/winchcd/winch/internal/inspect"
	"github.com/winchcd/winch/internal/redact"
)

const (
	defaultTail, longestTail = 500, 5000
	// A longer line is left out whole, since cutting it could leave a piece of a secret that nothing would recognise.
	longestLine  = 256 << 10
	largestBatch = 256 << 10
	batchWindow  = 200 * time.Millisecond
)

// Logs calls show at once, and then with each batch of lines. It returns nil when the log ends.
func (r *Reader) Logs(ctx context.Context, subject Subject, request *pb.FollowLogsRequest, show func(lines []string) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if request.GetTailLines() < 0 {
		return refusal(connect.CodeInvalidArgument, "tail_lines must not be negative")
	}
	ref, err := refFrom(request.GetPod())
	if err != nil || ref.GroupKind() != podKind {
		return refusal(connect.CodeInvalidArgument, "pod must have the kind Pod, a namespace and a name")
	}
	s, err := r.open(ctx, subject)
	if err != nil {
		return failure(err)
	}
	f := &follower{scope: s, hidden: redact.New()}
	body, err := f.start(ctx, ref, request)
	if err != nil {
		return failure(err)
	}
	defer body.Close()
	if err := show(nil); err != nil {
		return err
	}
	lines, ended := make(chan string, defaultTail), make(chan error, 1)
	go func() {
		defer close(lines)
		defer onPanic(func(err error) { ended <- err })
		ended <- scan(ctx, body, lines)
	}()
	for first := range lines {
		batch := gather(first, lines)
		if err := f.recheck(ctx); err != nil {
			return failure(err)
		}
		if err := show(strings.Split(tidy(diff.Scrub(f.hidden, batch)), "\n")); err != nil {
			return err
		}
	}
	if err := <-ended; err != nil && ctx.Err() == nil {
		return refusal(connect.CodeUnavailable, "the log broke off: %v", err)
	}
	return ctx.Err()
}

// follower is the state of one call of Logs.
type follower struct {
	*scope
	pod *node
	// hidden only grows: a container goes on with the secrets that it started with.
	hidden   *redact.Values
	learntAt time.Time
}

func (f *follower) start(ctx context.Context, ref inspect.Ref, request *pb.FollowLogsRequest) (_ io.ReadCloser, err error) {
	members := f.members(ctx, f.readStored(ctx))
	f.pod, err = f.locate(ctx, members, ref)
	switch {
	case err != nil || f.unreachable != nil:
		return nil, cmp.Or(err, f.unreachable)
	case f.pod == nil:
		return nil, f.notInTree(ref)
	case apierrors.IsNotFound(f.pod.Err):
		return nil, refusal(connect.CodeNotFound, "%s does not exist", ref)
	case f.pod.Err != nil:
		return nil, f.pod.Err
	}
	options := &corev1.PodLogOptions{
		Container: request.GetContainer(), Previous: request.GetPrevious(), Follow: !request.GetPrevious(),
		TailLines: new(min(cmp.Or(request.GetTailLines(), defaultTail), longestTail)),
	}
	containers := containersOf(f.pod.Object)
	if options.Container == "" && len(containers) > 0 {
		options.Container = containers[0]
	} else if !slices.Contains(containers, options.Container) {
		return nil, refusal(connect.CodeInvalidArgument, "%s has no container %q, only %s", ref, options.Container, strings.Join(containers, ", "))
	}
	if err := f.learn(ctx, members); err != nil {
		return nil, err
	}
	core, err := f.target.core()
	if err != nil {
		return nil, err
	}
	body, err := core.Pods(ref.Namespace).GetLogs(ref.Name, options).Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("its log cannot be read: %s", diff.Scrub(f.hidden, err.Error()))
	}
	return body, nil
}

// learn adds the application's present secret values to those that are hidden.
func (f *follower) learn(ctx context.Context, members []*node) error {
	how := ifNeeded
	if f.pod.root().ofHelm {
		how = withHooks
	}
	v := f.veil(ctx, members, how)
	unknown := cmp.Or(v.unknown, v.unreadSecret)
	if how == withHooks {
		unknown = cmp.Or(unknown, v.unrendered)
	}
	if unknown != nil {
		return logWithheld(unknown)
	}
	f.hidden.Merge(v.live(f.pod, nil).Hidden)
	f.learntAt = time.Now()
	return nil
}

// catchUp adds the values that a running sync has brought since learn. It spares the render that a hook's pod takes.
func (f *follower) catchUp(ctx context.Context, now *scope) error {
	v := now.veil(ctx, now.members(ctx, now.readStored(ctx)), ifNeeded)
	if unknown := cmp.Or(v.unknown, v.unreadSecret); unknown != nil {
		return logWithheld(unknown)
	}
	f.hidden.Merge(v.masker.Secrets())
	return nil
}

func logWithheld(cause error) error {
	return fmt.Errorf("the log is withheld, since the application's secret values cannot be told: %w", cause)
}

// recheck precedes each batch. It learns the secrets again during and after a sync, and now and then for what changes them otherwise.
func (f *follower) recheck(ctx context.Context) error {
	raw, err := f.inputs.get(ctx, f.app.Ref, f.raw.GroupVersionKind().Version)
	if apierrors.IsNotFound(err) {
		return refusal(connect.CodeNotFound, "%s has been deleted", f.app.Ref)
	} else if err != nil {
		return err
	}
	now := f.at(raw)
	if now.epoch() == f.epoch() && time.Since(f.learntAt) < reconnectAfter {
		if now.unsettled() {
			return f.catchUp(ctx, now)
		}
		return nil
	}
	f.scope = now.connected(ctx)
	if err := f.reach(f.pod.root().ref); err != nil {
		return err
	}
	return f.learn(ctx, f.members(ctx, f.readStored(ctx)))
}

// scan sends each line, without its ending. One that an error has cut short is dropped.
func scan(ctx context.Context, log io.Reader, lines chan<- string) error {
	reader := bufio.NewReaderSize(log, longestLine)
	for {
		line, err := reader.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) {
			line = []byte("(a line of more than 256 KiB is left out)")
			_, err = reader.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(line) > 0 {
			select {
			case lines <- string(bytes.TrimRight(line, "\r\n")):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}

// gather joins a line with those that follow it at once.
func gather(first string, lines <-chan string) string {
	var batch strings.Builder
	batch.WriteString(first)
	for window := time.After(batchWindow); batch.Len() < largestBatch; {
		select {
		case line, open := <-lines:
			if !open {
				return batch.String()
			}
			batch.WriteString("\n" + line)
		case <-window:
			return batch.String()
		}
	}
	return batch.String()
}
