package detail

import (
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/testenv"
)

// readLog returns all that Logs shows, once it has ended.
func (f *fixture) readLog(subject Subject, request *pb.FollowLogsRequest) (string, error) {
	var all []string
	err := f.Logs(f.Context(), subject, request, func(lines []string) error { all = append(all, lines...); return nil })
	return strings.Join(all, "\n"), err
}

// following is a call of Logs.
type following struct {
	*fixture
	ended chan error
	mu    sync.Mutex
	lines []string
}

func (f *fixture) follow(subject Subject, pod string) *following {
	l := &following{fixture: f, ended: make(chan error, 1)}
	go func() {
		l.ended <- f.Logs(f.Context(), subject, &pb.FollowLogsRequest{Pod: f.ref("Pod", pod)}, func(lines []string) error {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.lines = append(l.lines, lines...)
			return nil
		})
	}()
	return l
}

func (l *following) shows(parts ...string) {
	l.Helper()
	testenv.Eventually(l.T, func() error {
		select {
		case err := <-l.ended:
			l.Fatalf("the log ended: %v", err)
		default:
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.match(strings.Join(l.lines, "\n")+"\n", parts)
	})
}

func TestALogIsFollowed(t *testing.T) {
	f := newFixture(t, kindApp, deployment("one"))
	f.create("")
	pod := f.pod()
	l, log := f.follow(f.lent(), pod), logOf(f.NS, pod)
	l.shows("main follow=true&tailLines=500\n")
	log <- "<b>one</b>\r\n\nnot \xff UTF-8\n" + strings.Repeat("x", longestLine+1) + "\nha"
	log <- "lves\n"
	l.shows("\n<b>one</b>\n\nnot \uFFFD UTF-8\n(a line of more than 256 KiB is left out)\nhalves\n")
	log <- "no end"
	close(log)
	f.Must(<-l.ended)
	f.Equal("the last line", l.lines[len(l.lines)-1], "no end")

	text, err := f.readLog(f.lent(), &pb.FollowLogsRequest{Pod: f.ref("Pod", pod), Container: "setup", Previous: true, TailLines: 1e6})
	f.Must(err)
	f.Equal("the request", text, "setup previous=true&tailLines=5000")
	_, err = f.readLog(f.lent(), &pb.FollowLogsRequest{Pod: f.ref("Pod", pod), Container: "other"})
	f.refused(err, connect.CodeInvalidArgument, "only main, setup")
	_, err = f.readLog(f.lent(), &pb.FollowLogsRequest{Pod: f.ref("Pod", pod), TailLines: -1})
	f.refused(err, connect.CodeInvalidArgument, "tail_lines")
	_, err = f.readLog(f.lent(), &pb.FollowLogsRequest{Pod: f.ref("Deployment", "web")})
	f.refused(err, connect.CodeInvalidArgument, "kind Pod")

	f.grant("reader", `{apiGroups: ["*"], resources: [deployments, replicasets, pods], verbs: [get]}`)
	_, err = f.readLog(f.as("reader"), &pb.FollowLogsRequest{Pod: f.ref("Pod", pod)})
	f.refused(err, connect.CodePermissionDenied, `"reader" cannot get resource "pods/log"`)
}
