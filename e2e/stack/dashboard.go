package stack

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const dashboardAPI = "/winch.dashboard.v1.DashboardService/"

// Dashboard is a client as a script would be: JSON over HTTP, with a bearer token.
type Dashboard struct{ Origin, Token string }

// Page returns the UI's HTML.
func (d Dashboard) Page(ctx context.Context) (string, error) {
	return readAll(d.open(ctx, http.MethodGet, "/", "", ""))
}

// Call returns the answer to a call that is no stream.
func (d Dashboard) Call(ctx context.Context, name, request string) (string, error) {
	return readAll(d.open(ctx, http.MethodPost, dashboardAPI+name, "application/json", request))
}

// Applications returns those that are listed, as "KIND NAMESPACE/NAME".
func (d Dashboard) Applications(ctx context.Context) (listed []string, err error) {
	answer, err := d.Call(ctx, "ListApplications", "{}")
	if err != nil {
		return nil, err
	}
	var list struct {
		Applications []struct {
			Ref struct{ Kind, Namespace, Name string }
		}
	}
	err = json.Unmarshal([]byte(answer), &list)
	for _, each := range list.Applications {
		listed = append(listed, each.Ref.Kind+" "+each.Ref.Namespace+"/"+each.Ref.Name)
	}
	return listed, err
}

// StreamUntil reads a stream until it has held text.
func (d Dashboard) StreamUntil(ctx context.Context, name, request, text string) error {
	// Each message follows a byte of flags, and its length.
	framed := string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request)))) + request
	body, err := d.open(ctx, http.MethodPost, dashboardAPI+name, "application/connect+json", framed)
	if err != nil {
		return err
	}
	defer body.Close()
	var heard strings.Builder
	for !strings.Contains(heard.String(), text) {
		if _, err := io.CopyN(&heard, body, 1); err != nil {
			return fmt.Errorf("%s ended without %q (%w): %q", name, text, err, heard.String())
		}
	}
	return nil
}

func (d Dashboard) open(ctx context.Context, method, path, contentType, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, d.Origin+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+d.Token)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		answer, _ := readAll(response.Body, nil) // The status says enough.
		return nil, fmt.Errorf("the dashboard answered %s with %s: %s", path, response.Status, answer)
	}
	return response.Body, nil
}

func readAll(body io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}
