package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/winchcd/winch/internal/process"
)

// KillAPIServer ends kube-apiserver with SIGKILL. Err reports that until RestartAPIServer.
func (c *Cluster) KillAPIServer() { c.processes[c.apiServerIndex].Kill() }

// RestartAPIServer kills kube-apiserver if it runs, starts it again on the same
// port and data, and waits until it is ready. It must not overlap a call of Err.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.KillAPIServer()
	p, err := c.launch(c.apiServer)
	if err != nil {
		return err
	}
	c.processes[c.apiServerIndex] = p
	return p.Await(ctx, process.HTTPOK(c.http, c.url+"/readyz"))
}

// CompactEtcd discards every revision but the newest. It fails if nothing was written since the last time.
func (c *Cluster) CompactEtcd(ctx context.Context) error {
	// Any read tells the newest revision.
	revision, err := c.callEtcd(ctx, "range", `{"key":"AA=="}`)
	if err == nil {
		_, err = c.callEtcd(ctx, "compaction", fmt.Sprintf(`{"revision":%q,"physical":true}`, revision))
	}
	return err
}

// callEtcd uses etcd's JSON gateway, and returns the revision in the answer's header.
func (c *Cluster) callEtcd(ctx context.Context, method, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcdURL+"/v3/kv/"+method, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("etcd answered a %s with %s: %s", method, response.Status, text)
	}
	var answer struct {
		Header struct {
			Revision string `json:"revision"`
		} `json:"header"`
	}
	err = json.Unmarshal(text, &answer)
	return answer.Header.Revision, err
}
