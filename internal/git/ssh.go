package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// sshTransport runs a service over SSH. The session that listed the
// refs stays open, so that the first request needs no second handshake.
type sshTransport struct {
	remote  *Remote
	service string
	stdin   io.WriteCloser
	stdout  io.Reader
	// hangUp closes the connection, and is nil when there is none.
	hangUp context.CancelFunc
	// spent is set once the session has had its one request.
	spent bool
}

func (t *sshTransport) advertisement(ctx context.Context) (io.ReadCloser, error) {
	t.close()
	ctx, t.hangUp = context.WithCancel(ctx)
	client, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	stdin, stdinErr := session.StdinPipe()
	stdout, stdoutErr := session.StdoutPipe()
	stderr, stderrErr := session.StderrPipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return nil, err
	}
	path := t.remote.url.parsed.Path
	// The server would take a path that starts with a dash for an option.
	if strings.HasPrefix(path, "/~") || (t.remote.url.relative && !strings.HasPrefix(path, "/-")) {
		path = strings.TrimPrefix(path, "/")
	}
	if err := session.Start(t.service + " '" + strings.ReplaceAll(path, "'", `'\''`) + "'"); err != nil {
		return nil, err
	}
	t.stdin, t.stdout, t.spent = stdin, &sessionOutput{stdout: stdout, stderr: stderr}, false
	return io.NopCloser(t.stdout), nil
}

// dial connects. The connection closes when ctx ends, which is the only way
// to put a deadline on the handshake and on every later read.
func (t *sshTransport) dial(ctx context.Context) (*ssh.Client, error) {
	u, options := t.remote.url, t.remote.options
	// A key is never sent, so it may serve any host that known_hosts lists.
	credentials, address := options.Credentials, u.HostPort()
	if len(credentials.identities) == 0 {
		return nil, fmt.Errorf("%w: SSH needs a key, and one is read only for a repository that has an SSH URL itself", ErrAuthentication)
	}
	if !t.remote.home.vouchesFor(u) && len(credentials.knownHosts.algorithms(address)) == 0 {
		return nil, fmt.Errorf("%w: known_hosts has no entry for %s", ErrAuthentication, address)
	}
	config := &ssh.ClientConfig{
		Config:            ssh.Config{KeyExchanges: options.SSHKeyExchanges},
		User:              cmp.Or(u.parsed.User.Username(), "git"),
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(credentials.identities...)},
		HostKeyCallback:   credentials.knownHosts.check,
		HostKeyAlgorithms: narrow(options.SSHHostKeyAlgorithms, credentials.knownHosts.algorithms(address)),
	}
	if credentials.anyHostKey && t.remote.home.vouchesFor(u) {
		config.HostKeyCallback, config.HostKeyAlgorithms = ssh.InsecureIgnoreHostKey(), options.SSHHostKeyAlgorithms
	}
	conn, err := dialThrough(ctx, options.Proxy, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	client, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err == nil {
		return ssh.NewClient(client, channels, requests), nil
	}
	if _, noneInCommon := errors.AsType[*ssh.AlgorithmNegotiationError](err); noneInCommon {
		return nil, fmt.Errorf("%w (only the host key types in known_hosts are offered)", err)
	}
	// The library has no type for this error.
	if strings.Contains(err.Error(), "unable to authenticate") {
		var offered []string
		for _, key := range credentials.identities {
			offered = append(offered, ssh.FingerprintSHA256(key.PublicKey()))
		}
		return nil, fmt.Errorf("%w: the server refused the key %s", ErrAuthentication, strings.Join(offered, " and the key "))
	}
	return nil, err
}

// narrow keeps the allowed algorithms that are also wanted, if there are any. An empty list allows all.
func narrow(allowed, wanted []string) []string {
	if len(allowed) == 0 {
		return wanted
	}
	if both := slices.DeleteFunc(slices.Clone(allowed), func(a string) bool { return !slices.Contains(wanted, a) }); len(both) > 0 {
		return both
	}
	return allowed
}

func (t *sshTransport) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	if t.spent {
		if _, err := listOver(ctx, t); err != nil {
			return nil, err
		}
	}
	t.spent = true
	_, err := t.stdin.Write(request)
	if t.service == receivePack {
		// Git ends its input after a pack, and some servers wait for that.
		_ = t.stdin.Close()
	}
	if errors.Is(err, io.EOF) {
		// The server stopped listening, and its output says why.
		err = nil
	}
	return io.NopCloser(t.stdout), err
}

func (t *sshTransport) close() {
	if t.hangUp == nil {
		return
	}
	if t.stdin != nil && !t.spent {
		// Saying that nothing is wanted keeps an error out of the server's log.
		_, _ = io.WriteString(t.stdin, flushPacket)
	}
	t.hangUp()
	t.hangUp, t.stdin = nil, nil
}

// errServerSaid precedes the last words of a session.
var errServerSaid = errors.New("the server said")

// sessionOutput explains an early end of output with what the server wrote to standard error.
type sessionOutput struct {
	stdout, stderr io.Reader
}

func (o *sessionOutput) Read(p []byte) (int, error) {
	n, err := o.stdout.Read(p)
	if errors.Is(err, io.EOF) {
		said, _ := io.ReadAll(io.LimitReader(o.stderr, 1024))
		if words := oneLine(string(said)); words != "" {
			err = fmt.Errorf("%w: %s", errServerSaid, words)
		}
	}
	return n, err
}
