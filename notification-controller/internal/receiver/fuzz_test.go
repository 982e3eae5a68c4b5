package receiver

import (
	"bytes"
	"crypto/hmac"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
)

const (
	fuzzToken = "known-to-the-sender"
	fuzzLimit = 256
)

func signatureOf(algorithm string, payload []byte) string {
	mac := hmac.New(hashes[algorithm], []byte(fuzzToken))
	mac.Write(payload)
	return hex.EncodeToString(mac.Sum(nil))
}

// isProof is what each sender's documentation says of its header.
func isProof(kind, claim string, payload []byte) bool {
	switch algorithm, signature, _ := strings.Cut(claim, "="); kind {
	case "gitlab", "harbor":
		return claim == fuzzToken
	case "nexus":
		return strings.EqualFold(claim, signatureOf("sha1", payload))
	default:
		return hashes[algorithm] != nil && strings.EqualFold(signature, signatureOf(algorithm, payload))
	}
}

func FuzzOnlyARequestWithProofIsAdmitted(f *testing.F) {
	push := []byte(`{"ref":"refs/heads/main"}`)
	for _, claim := range []string{"", "sha256=", "md5=00", fuzzToken + " ", "sha512=" + signatureOf("sha256", push), signatureOf("sha1", push)} {
		f.Add(push, claim, false)
	}
	for _, payload := range [][]byte{push, {}, make([]byte, fuzzLimit), make([]byte, fuzzLimit+1)} {
		f.Add(payload, "sha256="+signatureOf("sha256", push), true)
	}
	headers := map[string]string{
		"generic-hmac": "X-Signature", "github": "X-Hub-Signature-256", "bitbucket": "X-Hub-Signature",
		"nexus": "X-Nexus-Webhook-Signature", "gitlab": "X-Gitlab-Token", "harbor": "Authorization",
	}
	f.Fuzz(func(t *testing.T, payload []byte, guess string, chunked bool) {
		// No mutation finds a signature, so the true ones are tried too.
		claims := []string{guess, fuzzToken, signatureOf("sha1", payload), "sha256=" + signatureOf("sha256", payload)}
		for kind, header := range headers {
			for _, claim := range claims {
				request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(payload))
				request.Header.Set(header, claim)
				if chunked {
					request.ContentLength = -1
				}
				c := &call{
					receiver: &notificationv1.Receiver{Spec: notificationv1.ReceiverSpec{Type: kind}},
					secret:   credentials{tokens: [][]byte{[]byte(fuzzToken)}},
					header:   request.Header, body: newBodies(fuzzLimit).open(httptest.NewRecorder(), request),
				}
				err := c.admit(t.Context())
				if want := len(payload) <= fuzzLimit && isProof(kind, claim, payload); (err == nil) != want {
					t.Errorf("%s, with %q for %d bytes: got %v, want admitted: %t", kind, claim, len(payload), err, want)
				}
				if err != nil && (asReply(err).status/100 != 4 || strings.Contains(err.Error(), fuzzToken)) {
					t.Errorf("%s answers %d: %v", kind, asReply(err).status, err)
				}
			}
		}
	})
}

func FuzzFiltersSeeOnlyTheJSONThatWasSent(f *testing.F) {
	for _, payload := range []string{
		`{"repository":{"repo_name":"a/b"}}`, `[1]`, `{"a":`, "", "\uFEFF{}", `{"message":{"data":"e30="}}`, `{"message":{"data":"!"}}`,
		`{"context":{"id":"1","source":"ci","type":"dev.cdevents.change.merged.0.2.0","version":"0.4.1","timestamp":"2026-01-02T03:04:05Z"},"subject":{"id":"a"}}`,
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		for kind, from := range senders {
			if from.payload == nil {
				continue
			}
			switch seen, err := from.payload(payload); {
			case err != nil && asReply(err).status != http.StatusBadRequest:
				t.Errorf("%s answers %d: %v", kind, asReply(err).status, err)
			case err == nil && (!json.Valid(seen) || kind != gcr && !bytes.Equal(seen, payload)):
				t.Errorf("%s passes on %q", kind, seen)
			}
		}
		seen, err := pubSubData(fmt.Appendf(nil, `{"message":{"data":%q}}`, base64.StdEncoding.EncodeToString(payload)))
		if (err == nil) != json.Valid(payload) || err == nil && !bytes.Equal(seen, payload) {
			t.Errorf("through Pub/Sub it is %q, %v", seen, err)
		}
	})
}
