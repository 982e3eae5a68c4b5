package signin

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/winchcd/winch/internal/text"
)

const (
	keyFile, previousKeyFile = "session.key", "session.previous.key"
	minKeySize               = 32
	keyAdvice                = "fill it with the output of: openssl rand -hex 32"
)

// sealer encrypts and authenticates the values of one kind of cookie. It seals with its first key, and opens with any.
type sealer []cipher.AEAD

// readSealers gives sessions and flows different keys, so that neither can stand in for the other.
func readSealers(dir folder) (sessions, flows sealer, err error) {
	for _, name := range []string{keyFile, previousKeyFile} {
		secret, err := readKey(dir.path(name))
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && name == previousKeyFile:
			continue
		case missing:
			return nil, nil, fmt.Errorf("%s is missing: create it, and %s", dir.path(name), keyAdvice)
		case err != nil:
			return nil, nil, err
		}
		if err := errors.Join(sessions.add(secret, "session"), flows.add(secret, "flow")); err != nil {
			return nil, nil, err
		}
	}
	return sessions, flows, nil
}

// readKey takes random bytes as they are, and text without what an editor or a shell has added.
func readKey(path string) ([]byte, error) {
	secret, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if decoded, err := text.Decode(secret); err == nil && utf8.Valid(decoded) {
		secret = bytes.TrimSpace(decoded)
	}
	if len(secret) < minKeySize {
		return nil, fmt.Errorf("%s has %d bytes, and needs at least %d: %s", path, len(secret), minKeySize, keyAdvice)
	}
	return secret, nil
}

func (s *sealer) add(secret []byte, purpose string) error {
	key, err := hkdf.Key(sha256.New, secret, nil, "winch dashboard "+purpose+" v1", 32)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	*s = append(*s, aead)
	return err
}

func (s sealer) seal(value any) (string, error) {
	var packed bytes.Buffer
	packer, err := flate.NewWriter(&packed, flate.BestCompression)
	if err != nil {
		return "", err
	}
	if err := errors.Join(json.NewEncoder(packer).Encode(value), packer.Close()); err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(s[0].Seal(nil, nil, packed.Bytes(), nil)), nil
}

// open unpacks only what it has authenticated.
func (s sealer) open(sealed string, into any) bool {
	encrypted, err := base64.RawURLEncoding.Strict().DecodeString(sealed)
	if err != nil {
		return false
	}
	for _, key := range s {
		if packed, err := key.Open(nil, nil, encrypted, nil); err == nil {
			return json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(into) == nil
		}
	}
	return false
}
