package signin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"
)

const maxCredentials = 8 << 10

func (s *SignIn) password(w http.ResponseWriter, r *http.Request, p *provider) {
	var typed struct{ Username, Password string }
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCredentials)).Decode(&typed) != nil {
		http.Error(w, `The body must be JSON with a "username" and a "password".`, http.StatusBadRequest)
		return
	}
	err := s.tryPassword(w, r, p, typed.Username, typed.Password)
	if limited, is := errors.AsType[*limitError](err); is {
		w.Header().Set("Retry-After", strconv.Itoa(int((limited.wait-1)/time.Second)+1))
		http.Error(w, "Too many attempts. Try again later.", http.StatusTooManyRequests)
		return
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	s.logFailure(r, p, err)
	if codeOf(err) == unavailable {
		http.Error(w, "The directory is unavailable.", http.StatusBadGateway)
		return
	}
	http.Error(w, "The name or the password is wrong.", http.StatusUnauthorized)
}

// tryPassword counts an attempt before it is made, so that parallel guesses gain nothing, and takes it back if it was no wrong guess.
func (s *SignIn) tryPassword(w http.ResponseWriter, r *http.Request, p *provider, username, password string) error {
	try := attempt{now: s.now}
	err := try.charge(s.limits.addresses, addressKey(s.client(r)))
	if err == nil {
		err = try.charge(s.limits.names, p.name+" "+nameKey(username))
	}
	if err != nil {
		try.refund()
		return err
	}
	guessed := false
	// Hanging up must not make a wrong guess look like a directory that is down.
	who, err := p.directory.check(context.WithoutCancel(r.Context()), username, password, func(entry string) error {
		guessed = true
		// A filter may find one entry by many names.
		return try.charge(s.limits.entries, entry)
	})
	if err == nil || !guessed && codeOf(err) == unavailable {
		try.refund()
	}
	if err != nil {
		return err
	}
	return s.admit(w, r, p, who)
}
