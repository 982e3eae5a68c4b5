package replica

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/winchcd/winch/source-controller/internal/storage"
)

const (
	// journalPath is no artifact's, for it begins with a dot.
	journalPath = ".journal"
	// heartbeat is how long a question waits for a change.
	heartbeat = 5 * time.Second

	maxQuestion = 1 << 20
	maxAnswer   = 256 << 20
)

// position is a place in a journal. One from another epoch means the beginning.
type position struct {
	Epoch  string `json:"epoch"`
	Serial uint64 `json:"serial"`
}

// question asks for the folders that changed after a position, up to which the asker has copied.
type question struct {
	From  string   `json:"from"`
	After position `json:"after"`
	// InStep means that the last answer left nothing out. The asker then waits for a change, and is waited for.
	InStep bool `json:"inStep,omitempty"`
	// Again are owners to describe even if they have not changed.
	Again []storage.Owner `json:"again,omitempty"`
}

type answer struct {
	Leading bool             `json:"leading,omitempty"`
	Folders []storage.Folder `json:"folders,omitempty"`
	Reached position         `json:"reached"`
	More    bool             `json:"more,omitempty"`
}

var errStranger = errors.New("the message is not from a replica of this shard")

// Both messages are encrypted, and not merely sent with a password: the port is open to
// every consumer, records derive from Secrets, and any pod may inherit a dead leader's address.
func newCipher(key string) (cipher.AEAD, error) {
	if key == "" {
		return nil, errStranger
	}
	sum := sha256.Sum256([]byte(key))
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal binds an answer to the sealed question that it replies to, so that it cannot be replayed.
func seal(key string, message any, replyTo []byte) ([]byte, error) {
	aead, err := newCipher(key)
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(message)
	return aead.Seal(nil, nil, plain, replyTo), err
}

func unseal(key string, sealed, replyTo []byte, message any) error {
	aead, err := newCipher(key)
	if err != nil {
		return err
	}
	plain, err := aead.Open(nil, nil, sealed, replyTo)
	if err != nil {
		return errStranger
	}
	return json.Unmarshal(plain, message)
}

// ask puts a question to the replica at base.
func (r *replica) ask(ctx context.Context, base string, q question) (a answer, err error) {
	key := *r.election.key.Load()
	sealed, err := seal(key, q, nil)
	if err != nil {
		return a, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+journalPath, bytes.NewReader(sealed))
	if err != nil {
		return a, err
	}
	// Each try at the Service must be free to reach another replica.
	request.Close = base == r.advertised
	silence := patience
	if q.InStep {
		silence += heartbeat
	}
	var body bytes.Buffer
	if err := download(request, silence, maxAnswer, &body); err != nil {
		return a, err
	}
	err = unseal(key, body.Bytes(), sealed, &a)
	return a, err
}

func (r *replica) serveJournal(w http.ResponseWriter, request *http.Request) {
	key := *r.election.key.Load()
	var q question
	sealed, err := io.ReadAll(io.LimitReader(request.Body, maxQuestion))
	if err != nil || unseal(key, sealed, nil, &q) != nil {
		http.NotFound(w, request)
		return
	}
	// One that is still copying would pass a part off as the whole. It may also be the asker itself.
	if !r.election.eligible.happened() {
		comeBack(w)
		return
	}
	a := r.journal.answer(request.Context(), q)
	a.Leading = r.election.leading()
	if sealed, err = seal(key, a, sealed); err != nil {
		http.Error(w, "the journal cannot be encoded", http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(sealed)
}
