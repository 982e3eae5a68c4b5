package git

import (
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/gitserver"
)

func TestTheShortFormSendsItsPathAsItWasWritten(t *testing.T) {
	t.Parallel()
	server, err := gitserver.Start(gitserver.Options{SSH: true})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	key, err := server.NewDeployKey(gitserver.ReadOnly)
	if err != nil {
		t.Fatal(err)
	}
	// The server quotes a path that it will not serve.
	for _, path := range []string{"../app.git", "/../app.git"} {
		u, err := ParseAddress("git@git.invalid:" + path)
		if err != nil {
			t.Fatal(err)
		}
		// The short form cannot name a port.
		u.parsed.Host = strings.TrimPrefix(server.SSHURL, "ssh://git@")
		credentials, err := ReadCredentials(u, map[string][]byte{"identity": key, "known_hosts": server.KnownHosts})
		if err != nil {
			t.Fatal(err)
		}
		remote := NewRemote(u, Options{Credentials: credentials})
		_, err = remote.Resolve(t.Context(), Ref{})
		remote.Close()
		if err == nil || !strings.Contains(err.Error(), "no repository '"+path+"'") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
